"""Figures show the numbers they were given, the right way round, for any size and any names."""

import os
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

from minigcn import plots
from minigcn.errors import InputError
from minigcn.plots.poses import telling_pose
from minigcn.skeletons.clips import Clip
from minigcn.skeletons.layouts import SBU, Layout

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CHAIN = Layout(("head", "neck", "hand"), ((0, 1), (1, 2)))
POSE = np.array([[0.0, 2], [0, 1], [1, 0]])
CLIP = Clip("wave", np.array([POSE + [t, 0] for t in range(4)]))
TEX = "$x_$"  # drawing this raises an error if it is read as mathematics


@pytest.fixture(autouse=True)
def no_figures():
    plt.close("all")
    yield
    plt.close("all")


def texts(figure):
    figure.canvas.draw()
    return [text.get_text() for text in figure.findobj(Text)]


def test_training_curves_have_a_panel_for_each_quantity_with_values():
    history = {"loss": [2, 1, 0.01], "accuracy": [0.2, 0.5, 1], "gamma": [], "rate": [1, 1, 1]}
    loss, accuracy, rate = plots.training_curves(history).axes
    assert loss.lines[0].get_xydata().tolist() == [[1, 2], [2, 1], [3, 0.01]]
    assert (loss.get_yscale(), rate.get_yscale()) == ("log", "linear")
    assert (accuracy.get_xlabel(), accuracy.get_ylabel()) == ("epoch", "training accuracy")


@pytest.mark.parametrize("loss", [[0.0], [1, 0], [1, np.nan], [1, np.inf]])
def test_training_curves_of_odd_runs(loss):
    assert "training loss" in texts(plots.training_curves({"loss": loss}))


def test_confusion_rows_are_true_classes():
    ax = plots.confusion_matrix(np.array([[1, 3], [0, 0]]), ["cat", "dog"]).axes[0]
    assert ax.images[0].get_array().tolist() == [[0.25, 0.75], [0, 0]]
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(0, 0): "1", (1, 0): "3"}
    assert (ax.get_ylabel(), ax.get_title()) == ("true class", "1 of 4 correct")


@pytest.mark.parametrize("n", [1, 120])
def test_any_number_of_classes(n):
    figure = plots.confusion_matrix(np.eye(n, dtype=int), [f"class {i}" for i in range(n)])
    assert f"{n} of {n} correct" in texts(figure)


@pytest.mark.parametrize(("low", "limits"), [(0, (0, 2)), (-1, (-2, 2))])
def test_heatmaps_share_a_scale_that_diverges_only_for_negative_weights(low, limits):
    A = np.zeros((2, 3, 3))
    A[0, 0, 1], A[1, 2, 0] = 2, low
    for k, ax in enumerate(plots.operator_heatmaps(A, CHAIN.joints).axes[:2]):
        (image,) = ax.images
        assert np.array_equal(image.get_array(), A[k]) and image.get_clim() == limits
        assert image.get_cmap().name == ("RdBu" if low else "Blues")


def test_an_edge_runs_from_column_to_row_and_only_the_strongest_are_drawn():
    A = np.zeros((1, 3, 3))
    A[0, 0, 2], A[0, 1, 1], A[0, 1, 0] = -0.9, 0.5, 0.1
    figure = plots.operator_edges(A, POSE, CHAIN, top=2)
    figure.canvas.draw()
    (ax,) = figure.axes
    (arrow,), (ring,) = ax.patches, ax.lines
    assert np.allclose(arrow.get_path().vertices[[0, 2]], POSE[[2, 0]], atol=0.2)
    assert np.array_equal(ring.get_xydata(), POSE[[1]])
    assert ax.get_xlabel() == "hand → head  -0.9\nneck → neck  0.5"


def test_zeros_are_not_edges():
    (ax,) = plots.operator_edges(np.zeros((1, 3, 3)), POSE, CHAIN).axes
    assert not ax.patches and not ax.lines


@pytest.mark.parametrize(("K", "n", "d"), [(1, 1, 2), (16, 2, 3), (5, 7, 2), (1, 300, 3)])
def test_any_size_without_bones(rng, K, n, d):
    layout = Layout(tuple(f"joint {i}" for i in range(n)))
    A, clip = rng.normal(size=(K, n, n)), Clip("still", rng.normal(size=(1, n, d)))
    heatmaps = plots.operator_heatmaps(A, layout.joints)
    assert "joint 0" in texts(heatmaps) and len(heatmaps.axes) == K + 1
    edges = plots.operator_edges(A, clip.frames[0], layout, top=2)
    assert "A₁" in texts(edges) and len(edges.axes) == K
    assert "frame 0" in texts(plots.clip_frames(clip, layout))


def test_names_stay_literal_and_long_ones_are_shortened():
    names = (TEX, "=1+1", "long" * 100)
    layout, A = Layout(names, CHAIN.bones), np.ones((1, 3, 3))
    posed, ax = plt.subplots()
    plots.draw_skeleton(ax, POSE, layout, names=True)
    for figure in (
        posed,
        plots.confusion_matrix(A[0], names),
        plots.operator_heatmaps(A, names),
        plots.operator_edges(A, POSE, layout),
        plots.matrices({TEX: A[0]}, names, names, xlabel=TEX, ylabel=TEX),
        plots.clip_frames(Clip(names[2], CLIP.frames, TEX), layout),
    ):
        shown = texts(figure)
        assert any(TEX in text for text in shown) and max(map(len, shown)) < 100


def test_a_skeleton_is_its_bones_with_a_colour_for_each_person(rng):
    pose = rng.normal(size=(30, 3))
    bones, joints = plots.draw_skeleton(plt.subplots()[1], pose, SBU)
    assert np.allclose(bones.get_segments(), plots.view(pose)[list(SBU.bones)])
    assert not np.array_equal(joints.get_facecolors()[0], joints.get_facecolors()[15])


def test_the_view_keeps_up_up_and_leaves_flat_points_alone():
    assert np.allclose(plots.view([0, 1, 0]), [0, 1], atol=0.02)
    assert np.array_equal(plots.view(POSE), POSE)


def test_a_strip_runs_from_first_frame_to_last_with_a_still_camera():
    first, last = plots.clip_frames(CLIP, CHAIN, count=2).axes
    assert (first.get_xlabel(), last.get_xlabel()) == ("frame 0", "frame 3")
    assert first.get_xlim() == last.get_xlim() and not first.yaxis_inverted()


def test_an_animation_has_every_frame_and_leaves_no_figure(tmp_path):
    clip = Clip(TEX, CLIP.frames)
    plots.animate_clip(clip, CHAIN).save(tmp_path / "clip.gif", writer="pillow", dpi=40)
    with Image.open(tmp_path / "clip.gif") as gif:
        assert gif.n_frames == 4
    assert plt.get_fignums() == []


def test_small_matrices_show_their_numbers_and_large_ones_a_colour_bar():
    small = np.array([[1, -0.25, 0], [123.4, 2e-5, np.nan]])
    figure = plots.matrices({"small": small, "large": np.eye(40), "v": np.ones(2)}, rows="ab")
    a, b, v = figure.axes
    assert [text.get_text() for text in a.texts] == ["1", "−0.25", "0", "123", "2e−5", "nan"]
    assert not b.texts and b.images[0].colorbar is not None
    assert [label.get_text() for label in v.get_yticklabels()] == ["a", "b"]


def test_matrices_can_share_a_scale():
    figure = plots.matrices({"a": np.eye(2), "b": -3 * np.eye(2)}, same_scale=True)
    assert [ax.images[0].get_clim() for ax in figure.axes] == [(-3, 3), (-3, 3)]


def test_save_writes_a_small_png_on_white_and_closes_the_figure(rng, tmp_path):
    figure = plots.operator_heatmaps(rng.random((4, 30, 30)), SBU.joints)
    path = plots.save(figure, tmp_path / "new" / "operators.png")
    with Image.open(path) as image:
        assert image.format == "PNG" and image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    assert path.stat().st_size < 100_000 and plt.get_fignums() == []


def test_save_takes_other_formats_and_closes_the_figure_if_it_fails(tmp_path):
    path = plots.save(plots.matrices({"I": np.eye(2)}), tmp_path / "I.svg")
    assert "<svg" in path.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="cannot write"):
        plots.save(plots.matrices({"I": np.eye(2)}), path / "I.png")
    assert plt.get_fignums() == []


def test_plotting_leaves_the_backend_and_the_style_alone(tmp_path):
    script = (
        "import matplotlib; before = dict(matplotlib.rcParams); from minigcn import plots;"
        "plots.save(plots.training_curves({'loss': [1]}), 'loss.png');"
        "print(matplotlib.get_backend(), before == dict(matplotlib.rcParams))"
    )
    env = os.environ | {"MPLBACKEND": "svg"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env)
    assert output.split() == [b"svg", b"True"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.training_curves({"loss": []}), "no values"),
        (lambda: plots.confusion_matrix(np.eye(3), "ab"), r"\(2, 2\).*\(3, 3\)"),
        (lambda: plots.operator_heatmaps(np.eye(3), "abc"), r"\(K, 3, 3\).*\(3, 3\)"),
        (lambda: plots.operator_edges(np.ones((1, 3, 3)), POSE[:2], CHAIN), r"got \(2, 2\)"),
        (lambda: plots.operator_edges(np.ones((1, 3, 3)), POSE, CHAIN, top=0), "top"),
        (lambda: plots.clip_frames(Clip("lost", CLIP.frames * np.nan), CHAIN), "finite"),
        (lambda: plots.clip_frames(CLIP, CHAIN, count=0), "count"),
        (lambda: plots.animate_clip(Clip("empty", CLIP.frames[:0]), CHAIN), "no frames"),
        (lambda: plots.animate_clip(CLIP, CHAIN, fps=0), "fps"),
        (lambda: plots.matrices({}), "at least one"),
        (lambda: plots.matrices({"A": np.ones((2, 2, 2))}), r"\(2, 2, 2\)"),
    ],
)
def test_bad_input_is_named_before_a_figure_opens(draw, message):
    with pytest.raises(InputError, match=message):
        draw()
    assert plt.get_fignums() == []


@pytest.mark.parametrize("y", [1, -1])
def test_a_bowing_pose_is_drawn_with_its_feet_down(y):
    frames = np.tile([[0.0, 2], [0, 1], [0, 0.5]], (9, 1, 1))
    frames[4, 0] = [1, 0.6]  # the head dips below the body's centre
    pose = telling_pose([Clip("bow", frames * [1, y])], Layout(("head", "hip", "foot")))
    assert pose[:, 1].argsort().tolist() == [2, 0, 1]


@pytest.mark.parametrize("name", ["figure.png", "figure.svg"])
def test_an_interrupt_leaves_the_old_figure_whole(tmp_path, monkeypatch, name):
    def half(_, path, **__):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    old = plots.save(plots.matrices({"I": np.eye(2)}), tmp_path / name).read_bytes()
    writer = "PIL.Image.Image.save" if name.endswith("png") else "matplotlib.figure.Figure.savefig"
    monkeypatch.setattr(writer, half)
    if name.endswith("png"):  # Matplotlib's own PNG, which goes to memory, stays as it is
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, png, **__: png.write(old))
    with pytest.raises(KeyboardInterrupt):
        plots.save(plots.matrices({"I": np.eye(3)}), tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]
