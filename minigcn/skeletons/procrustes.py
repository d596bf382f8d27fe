"""Turning clips onto one template pose, whatever the camera's place and the units.

The orthogonal Procrustes problem asks for the rotation R that brings a pose P (n, d) closest to a
template T. With the singular value decomposition Pᵀ T = U S Vᵀ, it is R = U Vᵀ (Schönemann, 1966).
"""

import numpy as np

from minigcn.skeletons.features import centre, mean_pose, transform

# How often the poses are aligned and averaged. The template hardly moves after two rounds.
ROUNDS = 5


def standard_size(frames: np.ndarray) -> np.ndarray:
    """The clip (..., T, n, d), centred, and scaled so that its coordinates' mean square is 1.

    Examples
    --------
    >>> standard_size(np.array([[[0.0, 0.0], [6.0, 6.0]]]))
    array([[[-1., -1.],
            [ 1.,  1.]]])
    """
    frames = centre(frames)
    numbers = frames.reshape(*frames.shape[:-3], -1)
    size = np.sqrt(np.vecdot(numbers, numbers) / numbers.shape[-1])
    frames /= np.where(size > 0, size, 1)[..., None, None, None]
    return frames


def rotation_onto(poses: np.ndarray, template: np.ndarray, rotation: str) -> np.ndarray:
    """For each pose, the rotation R that brings pose @ R nearest to `template`.

    Parameters
    ----------
    poses : (..., n, d) array
    template : (n, d) array
    rotation : {"full", "vertical"}
        A vertical R leaves y as it is, so lying stays different from standing. In 2D it is I.

    Returns
    -------
    (..., d, d) array

    Examples
    --------
    >>> standing, lying = np.array([[0.0, 1], [0, -1]]), np.array([[1.0, 0], [-1, 0]])
    >>> np.allclose(lying @ rotation_onto(lying, standing, "full"), standing)
    True
    """
    d = template.shape[-1]
    free = slice(None, None, 2 if rotation == "vertical" else 1)  # x and z, or every axis
    U, _, Vt = np.linalg.svd(poses[..., free].mT @ template[:, free])
    # U Vᵀ may be a reflection. The best true rotation then reverses the weakest direction.
    U[..., -1] *= np.sign(np.linalg.det(U @ Vt))[..., None]
    R = np.tile(np.eye(d, dtype=poses.dtype), (*poses.shape[:-2], 1, 1))
    R[..., free, free] = U @ Vt
    return R


def align(frames: np.ndarray, template: np.ndarray, rotation: str) -> np.ndarray:
    """Each clip at standard size, turned until its mean pose fits the template.

    Parameters
    ----------
    frames : (..., T, n, d) array
    template : (n, d) array
    rotation : {"full", "vertical"}

    Returns
    -------
    (..., T, n, d) array

    Examples
    --------
    >>> template = np.array([[1.0, 1], [-1, -1]])
    >>> np.allclose(align(np.array([[[5.0, 0], [9, 0]]]), template, "full"), template)
    True
    """
    frames = standard_size(frames)
    return transform(frames, rotation_onto(mean_pose(frames), template, rotation))


def learn_template(clips: list[np.ndarray], rotation: str) -> np.ndarray:
    """The mean of the clips' mean poses, once each has been turned onto that mean.

    Parameters
    ----------
    clips : list of (T, n, d) arrays
        T may differ from clip to clip.
    rotation : {"full", "vertical"}

    Returns
    -------
    (n, d) array

    Examples
    --------
    >>> learn_template([np.array([[[0.0, 0], [4, 4]]])], "full").round(6)
    array([[-1., -1.],
           [ 1.,  1.]])
    """
    poses = np.array([mean_pose(standard_size(frames)) for frames in clips], dtype=float)
    template = poses.mean(axis=0)
    for _ in range(ROUNDS):
        template = (poses @ rotation_onto(poses, template, rotation)).mean(axis=0)
    return template
