"""Skeletons: one pose, a strip of frames, and an animation. y is up."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from minigcn.errors import InputError
from minigcn.plots.style import BLUE, ORANGE, panels, shorten
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.features import face_off
from minigcn.skeletons.layouts import Layout

# Seen squarely, a person in profile is one line. So we look a little from the side and from above.
_YAW, _PITCH = np.radians([30, 8])
_RIGHT = [np.cos(_YAW), 0, np.sin(_YAW)]
_UP = [-np.sin(_PITCH) * np.sin(_YAW), np.cos(_PITCH), np.sin(_PITCH) * np.cos(_YAW)]


def view(points: np.ndarray) -> np.ndarray:
    """Where points (..., 2 or 3) are drawn, as (..., 2). Use it to mark joints on a skeleton."""
    points = np.asarray(points, dtype=float)
    return points if points.shape[-1] == 2 else points @ np.transpose([_RIGHT, _UP])


def draw_skeleton(
    ax: Axes, pose: np.ndarray, layout: Layout, colour: str | None = None, names: bool = False
) -> list[Artist]:
    """Draw a pose (n, 2 or 3). Returns what was drawn: the bones, the joints, and any `names`.

    Unless a `colour` is given, the two people are blue and orange. The left side is always paler.
    """
    check_pose(pose, layout)
    points = view(pose)
    tints = np.array([_tint(joint, colour) for joint in layout.joints])
    bones = np.array(layout.bones, dtype=int).reshape(-1, 2)
    lines = LineCollection(list(points[bones]), colors=tints[bones[:, 1]], lw=2, capstyle="round")
    sizes = [110 if joint.endswith("head") else 10 for joint in layout.joints]
    artists: list[Artist] = [ax.add_collection(lines)]
    artists.append(ax.scatter(points[:, 0], points[:, 1], s=sizes, c=tints, lw=0, zorder=2.5))
    if names:
        artists += _name_joints(ax, points, layout)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return artists


def clip_frames(clip: Clip, layout: Layout, count: int = 6) -> Figure:
    """A strip of up to `count` frames, evenly spaced from the first to the last."""
    _check_clip(clip, layout)
    if count < 1:
        raise InputError(f"expected count >= 1, got {count}")
    shown = np.unique(np.linspace(0, len(clip.frames) - 1, count).round().astype(int))
    width = min(2.2 * _aspect(clip.frames), 12 / len(shown))
    inches = max(width * len(shown), 3), width / _aspect(clip.frames) + 0.6
    figure = plt.figure(figsize=inches, layout="constrained")
    figure.suptitle(_title(clip), fontsize=11, parse_math=False)
    for ax, t in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        draw_skeleton(ax, clip.frames[t], layout)
        stage(ax, clip.frames, f"frame {t}")
    return figure


def animate_clip(clip: Clip, layout: Layout, fps: float = 15) -> FuncAnimation:
    """A clip as an animation, at `fps` frames a second.

    In a notebook, play it with `HTML(animation.to_jshtml())`.
    """
    _check_clip(clip, layout)
    if not fps > 0:
        raise InputError(f"expected fps > 0, got {fps}")
    figure, (ax,) = panels(1, (max(3 * _aspect(clip.frames), 3), 3), margin=(0, 0.6))
    plt.close(figure)  # or a notebook would show a still beside the animation

    def draw(t: int) -> list[Artist]:
        ax.clear()
        ax.set_title(_title(clip), fontsize=11, parse_math=False)
        artists = draw_skeleton(ax, clip.frames[t], layout)
        stage(ax, clip.frames, f"frame {t}")
        return artists

    return FuncAnimation(figure, draw, frames=len(clip.frames), interval=1000 / fps)


def mean_pose(data: Dataset) -> np.ndarray:
    """(n, 2 or 3): the mean pose of the clips in `data`, head up, for drawing links on."""
    clips = data.clips[:: len(data.clips) // 500 + 1]
    pose = np.mean([face_off(clip.frames, data.layout).mean(axis=0) for clip in clips], axis=0)
    return pose * _way_up(pose, data.layout)


def telling_pose(clips: Sequence[Clip], layout: Layout) -> np.ndarray:
    """(n, 2 or 3): of the most typical of these clips, the frame furthest from its start."""
    faced = [face_off(clip.frames, layout) for clip in clips[:500]]
    means = np.array([frames.mean(axis=0) for frames in faced])
    frames = faced[np.abs(means - np.median(means, axis=0)).sum(axis=(1, 2)).argmin()]
    pose = frames[np.abs(frames - frames[0]).sum(axis=(1, 2)).argmax()]
    return pose * _way_up(np.median(means, axis=0), layout)  # this one pose may be bent double


def _way_up(pose: np.ndarray, layout: Layout) -> list[int]:
    """Signs for the axes that put this pose's head up. In image coordinates, y points down."""
    heads = [joint.endswith(("head", "nose")) for joint in layout.joints]
    return [1, -1 if pose[heads, 1].sum() < 0 else 1, 1][: pose.shape[1]]


def stage(ax: Axes, points: np.ndarray, caption: str) -> None:
    """A pale backdrop that holds all the points, so the camera stays still between frames."""
    low, high = _bounds(points)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xticks=[], yticks=[], facecolor="0.96")
    ax.set_axis_on()
    ax.spines[:].set_visible(False)
    ax.set_xlabel(caption, fontsize=8, color="0.3", parse_math=False)


def square_stage(ax: Axes, points: np.ndarray, title: str, caption: str) -> None:
    """A stage that leaves room for curved links beside a lone person, and for names below."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    stage(ax, middle + np.ptp(points, axis=0).max() / 2 * np.array([[-1], [1]]), caption)
    ax.set_title(title, fontsize=11, parse_math=False)


def _aspect(points: np.ndarray) -> float:
    """Width over height of the limits that `stage` sets."""
    low, high = _bounds(points)
    return float((high[0] - low[0]) / (high[1] - low[1]))


def check_pose(pose: np.ndarray, layout: Layout) -> None:
    """Refuse a pose that does not fit `layout`, or is not finite."""
    n = len(layout.joints)
    if np.shape(pose) not in ((n, 2), (n, 3)):
        raise InputError(f"expected a pose of shape ({n}, 2) or ({n}, 3), got {np.shape(pose)}")
    if not np.isfinite(pose).all():
        raise InputError("expected a pose of finite coordinates, got NaN or infinity")


def _check_clip(clip: Clip, layout: Layout) -> None:
    if len(clip.frames) == 0:
        raise InputError(f"{clip.name} has no frames")
    for pose in clip.frames:
        check_pose(pose, layout)


def _name_joints(ax: Axes, points: np.ndarray, layout: Layout) -> list[Artist]:
    """A column of names on either side, since joints lie too close to be named where they are."""
    labels: list[Artist] = []
    thread = {"arrowstyle": "-", "color": "0.7", "lw": 0.5}
    for side, half in enumerate(np.array_split(np.argsort(points[:, 0]), 2)):
        for row, i in enumerate(half[np.argsort(points[half, 1])]):
            label = ax.annotate(
                shorten(layout.joints[i]),
                points[i],
                xytext=(1.1 if side else -0.1, (row + 0.5) / len(half)),
                textcoords="axes fraction",
                arrowprops=thread | {"relpos": (1 - side, 0.5)},
                parse_math=False,
            )
            label.set(fontsize=8, ha="left" if side else "right", va="center")
            labels.append(label)
    return labels


def _bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flat = view(points).reshape(-1, 2)
    middle, extent = (flat.min(axis=0) + flat.max(axis=0)) / 2, np.ptp(flat, axis=0)
    longest = extent.max() or 1.0  # one joint that never moves still needs a panel
    half = np.maximum(extent, 0.4 * longest) / 2 + 0.08 * longest
    return middle - half, middle + half


def _tint(joint: str, colour: str | None) -> np.ndarray:
    rgb = np.array(to_rgb(colour or (ORANGE if joint.startswith("b_") else BLUE)))
    return 0.6 * rgb + 0.4 if "left" in joint else rgb


def _title(clip: Clip) -> str:
    name = shorten(clip.name, 40)
    return name if clip.label is None else f"{shorten(clip.label, 40)} ({name})"
