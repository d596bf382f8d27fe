"""Draw operators.gif: four operators separating as γ rises, in one training run.

    python docs/figures/make_animation.py

The run is the default network on the synthetic set, for more epochs, so that γ rises slowly.
Each panel shows one operator twice: the edges along which the kicking foot sends its signal, and
the whole matrix.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from PIL import Image

from minigcn import make_interactions, plots
from minigcn.constraints.orthogonal import overlap
from minigcn.models.networks import build_network
from minigcn.models.recipes import make_recipe
from minigcn.skeletons.descriptors import describe
from minigcn.training.trainer import Trainer

EPOCHS, FRAMES = 600, 36  # γ rises by 1 an epoch
SOURCE = "a_right_foot"
FULL_INK = 0.16  # the weight that is drawn in full colour
COLOURS = plots.COLOURS[:4]
INK, FAINT, BODY = "#24292f", "#6e7781", "#98a0a8"


def train(data):
    """Yield γ and the operators (K, n, n) after each epoch."""
    recipe = make_recipe(epochs=EPOCHS, batch_size=256, weight_decay=0.01, sam_radius=0)
    rng = np.random.default_rng(0)
    copies = describe(data, recipe, copies=15, rng=rng)
    _, _, views, n, s = copies.shape
    copies = copies.reshape(len(copies), -1, n, s)
    copies -= copies[0].mean(axis=0)
    copies /= copies[0].std()
    labels = np.repeat([clip.label for clip in data.clips], views)
    targets = (labels[:, None] == np.array(data.classes)).astype(copies.dtype)

    network = build_network(recipe, n, s, len(data.classes), None, rng, like=copies)
    for record in Trainer(network, recipe).epochs(list(copies), targets, rng):
        yield record["gamma"], network.layers["conv1"].operators.forward(None)[0]


def curves(start, ends):
    """(edges, 24, 2): an upward arc from `start` to each of `ends`."""
    t = np.linspace(0, 1, 24)[:, None]
    ends = ends[:, None]
    bend = (start + ends) / 2 + [0, 0.3] * np.abs(ends - start)[..., :1]
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * ends


def draw_edges(ax, A, pose, layout, colour):
    """The skeletons, and a curve from the source to each joint, as heavy as its weight."""
    points, source = plots.view(pose), layout.joints.index(SOURCE)
    strength = np.minimum(A[:, source] / FULL_INK, 1)
    tints = np.column_stack([np.tile(to_rgb(colour), (len(points), 1)), strength**0.8])
    plots.draw_skeleton(ax, pose, layout, colour=BODY)
    arcs = curves(points[source], points)
    ax.add_collection(LineCollection(arcs, colors=tints, lw=0.5 + 1.3 * strength, zorder=3))
    ax.scatter(*points.T, s=34 * strength, c=tints, lw=0, zorder=4)
    ax.scatter(*points[source], s=42, c="white", edgecolors=INK, lw=1.3, zorder=5)
    ax.margins(0.07)


def draw_matrix(ax, A, layout, colour):
    """One operator, with the two people's blocks and the source's column marked."""
    shades = LinearSegmentedColormap.from_list("", ["white", colour])
    ax.imshow(A, cmap=shades, vmin=0, vmax=FULL_INK, interpolation="nearest")
    n = len(A)
    ax.axhline(n / 2 - 0.5, color=BODY, lw=0.6)
    ax.axvline(n / 2 - 0.5, color=BODY, lw=0.6)
    source = layout.joints.index(SOURCE)
    ax.plot(source, -2.2, "o", ms=5.5, mfc="white", mec=INK, mew=1.1, clip_on=False, scaley=False)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color(BODY)


def draw_frame(gamma, last_gamma, A, pose, layout):
    figure = plt.figure(figsize=(8.8, 4.5), dpi=100)
    for k, colour in enumerate(COLOURS):
        left = 0.02 + 0.24 * k
        draw_edges(figure.add_axes((left, 0.42, 0.24, 0.45)), A[k], pose, layout, colour)
        draw_matrix(figure.add_axes((left, 30 / 450, 0.24, 150 / 450)), A[k], layout, colour)
        figure.text(left + 0.12, 0.865, f"$A_{k + 1}$", color=colour, size=15, ha="center")

    figure.text(0.03, 0.95, "Four learned graphs share out the edges", color=INK, size=13,
                weight="bold", va="center")  # fmt: skip
    caption = "Above: the edges that leave one foot (○).   Below: all 30 × 30 edges."
    figure.text(0.5, 0.018, f"{caption}   Synthetic data.", color=FAINT, size=9, ha="center")
    gauge = figure.add_axes((0.68, 0.93, 0.2, 0.04), xlim=(0, last_gamma), frame_on=False)
    gauge.set(xticks=[], yticks=[])
    gauge.plot([0, last_gamma], [0, 0], color="#e1e4e8", lw=4, clip_on=False)
    gauge.plot([0, gamma], [0, 0], color=INK, lw=4, marker="o", markevery=[1], clip_on=False)
    figure.text(0.665, 0.95, "training", color=FAINT, size=10, ha="right", va="center")
    figure.text(0.895, 0.95, f"γ = {gamma:.0f}", color=INK, size=12, va="center")

    figure.canvas.draw()
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    plt.close(figure)
    return image


def palette(steps=12):
    """White to each ink in even steps. One small palette for all frames keeps the file small."""
    inks = np.array([to_rgb(colour) for colour in (*COLOURS, INK)])
    shades = 1 + np.linspace(0, 1, steps + 1)[:, None, None] * (inks - 1)
    rgb = np.unique((255 * shades).round().astype(np.uint8).reshape(-1, 3), axis=0)
    image = Image.new("P", (1, 1))
    image.putpalette(rgb.tobytes())
    return image


def main():
    plt.switch_backend("agg")
    data = make_interactions(pairs=16, takes=1)
    run = list(train(data))
    # Most of the change comes early, so the frames are spaced evenly in log γ.
    shown = [run[epoch - 1] for epoch in np.unique(np.geomspace(4, EPOCHS, FRAMES).astype(int))]

    clip = [c for c in make_interactions(pairs=3, noise=0).clips if c.label == "kicking"][-1]
    pose = clip.frames[clip.frames[:, data.layout.joints.index(SOURCE), 1].argmax()]

    frames = [draw_frame(gamma, run[-1][0], A, pose, data.layout) for gamma, A in shown]
    frames = [frame.quantize(palette=palette(), dither=Image.Dither.NONE) for frame in frames]
    path = Path(__file__).with_name("operators.gif")
    milliseconds = [900] + [130] * (len(frames) - 2) + [2800]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=milliseconds, loop=0)
    print(f"{path.name}: {len(frames)} frames, {path.stat().st_size / 1000:.0f} kB")
    print(f"largest overlap at the end: {overlap(run[-1][1]).max():.4f}")


if __name__ == "__main__":
    main()
