"""Synthetic tasks in which each class is one planted link: two nodes that move together.

Taken alone, every node is the same noise in every class. So only a model that brings the right
two nodes together can beat chance, and its graph can be compared with the truth.
"""

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import SBU
from minigcn.skeletons.synthetic.studio import make_interactions

# Each joins the two people, so no bone could supply it.
LINKS = {
    "hand and hand": ("a_right_hand", "b_right_hand"),
    "hand and head": ("a_left_hand", "b_head"),
    "foot and knee": ("a_right_foot", "b_left_knee"),
    "head and elbow": ("a_head", "b_left_elbow"),
}
FRAMES, SWAY = 4, 0.03  # a joint strays by about 3 cm from one frame to the next


def make_pairs(
    pairs: list[tuple[int, int]],
    samples: int = 4000,
    nodes: int = 30,
    features: int = 6,
    correlation: float = 0.97,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal noise in which one pair of nodes agrees. Which pair it is gives the class.

    Parameters
    ----------
    pairs : list of (int, int)
        For each class, its two nodes.
    samples : int, default 4000
    nodes : int, default 30
    features : int, default 6
    correlation : float, default 0.97
        Between the two nodes of a sample's own pair.
    seed : int, default 0

    Returns
    -------
    X : ndarray of shape (samples, nodes, features)
    y : ndarray of shape (samples,)
        The classes, which take turns.

    Examples
    --------
    >>> X, y = make_pairs([(0, 1), (1, 2)], samples=4, nodes=3, correlation=1)
    >>> y, (X[:, 0] == X[:, 1]).all(axis=1)
    (array([0, 1, 0, 1]), array([ True, False,  True, False]))
    """
    if not (all(0 <= i < nodes and 0 <= j < nodes and i != j for i, j in pairs) and len(pairs) > 1):
        raise InputError(f"expected two or more pairs of different nodes below {nodes}: {pairs}")
    if not -1 <= correlation <= 1:
        raise InputError(f"a correlation is from -1 to 1, got {correlation}")
    X = np.random.default_rng(seed).standard_normal((samples, nodes, features), dtype=np.float32)
    y = np.arange(samples) % len(pairs)
    for c, (i, j) in enumerate(pairs):
        # xⱼ = ρ xᵢ + √(1 − ρ²) noise has variance 1, like every other node, and correlation ρ.
        X[y == c, j] = correlation * X[y == c, i] + (1 - correlation**2) ** 0.5 * X[y == c, j]
    return X, y


def make_linked_clips(seed: int = 0, clips: int = 3000) -> Dataset:
    """Two people stand and fidget. In each class of `LINKS`, one joint of each fidgets alike.

    Parameters
    ----------
    seed : int, default 0
    clips : int, default 3000
        Each has 4 frames of SBU's 30 joints. They are in five groups.

    Examples
    --------
    >>> make_linked_clips(clips=20).classes
    ['foot and knee', 'hand and hand', 'hand and head', 'head and elbow']
    """
    pairs = [(SBU.joints.index(a), SBU.joints.index(b)) for a, b in LINKS.values()]
    X, y = make_pairs(pairs, clips, len(SBU.joints), 3 * FRAMES, seed=seed)
    scene = make_interactions(pairs=1, takes=1, noise=0)
    pose = next(clip for clip in scene.clips if clip.label == "shaking hands").frames[0]
    frames = pose + SWAY * X.reshape(clips, -1, FRAMES, 3).transpose(0, 2, 1, 3)
    labels, groups = list(LINKS), [f"synthetic{fold}" for fold in range(1, 6)]
    made = (Clip(f"{i:04}", frames[i], labels[y[i]], groups[5 * i // clips]) for i in range(clips))
    return Dataset("synthetic links", SBU, tuple(made))
