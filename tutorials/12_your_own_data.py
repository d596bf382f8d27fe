# %% [markdown]
# # 12. From a tracker's file to a timeline
#
# So far, every clip has been clean, and has held exactly one action. Real work starts from a video.
# A program called a *pose tracker* finds some points in each of its frames, and writes them to a
# file. One action follows another in that file, and some of the points are wrong. This tutorial
# goes from such files to a *timeline*, which says what happened when.
#
# A model that learns its graph needs no bones, so the points can be whatever you can track: a body,
# a hand, or a mouse in a maze.
#
# **You will learn**
#
# - how to read a tracker's file, and what to do with the points that it lost;
# - how a model that labels clips can label every frame of a long recording;
# - how to save that model and use it from Python, from a shell, or on a live stream;
# - how the same code runs on a GPU.
#
# ## A tracker's file
#
# We need something to stand in for your videos, so we make synthetic ones. Each shows one person as
# five points in an image. The person rests, makes one of three gestures, rests again, and so on.
#
# A tracker gives each point an x and a y in pixels, and a *confidence* between 0 and 1 that says
# how sure it is. When a point is hidden, many trackers still write a position, which is nonsense,
# and only the low confidence gives that away. Ours does the same, and writes its files in the
# format of the tracker DeepLabCut.

# %%
import subprocess
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import plots

rng = np.random.default_rng(0)
workspace = tempfile.TemporaryDirectory()  # so that this tutorial leaves nothing behind
folder = Path(workspace.name)

JOINTS = ["head", "left_hand", "left_shoulder", "right_hand", "right_shoulder"]
REST = np.array([[0, 1.7], [0.3, 0.9], [0.2, 1.45], [-0.3, 0.9], [-0.2, 1.45]])
REACH = {  # where the left and the right hand go, from rest
    "rest": [[0, 0], [0, 0]],
    "clap": [[-0.27, 0.35], [0.27, 0.35]],
    "raise left": [[0.2, 0.9], [0, 0]],
    "raise right": [[0, 0], [-0.2, 0.9]],
}


def film():
    """One person's video: x, y and confidence as (frames, joints, 3), and each frame's label."""
    poses, labels = [], []
    for gesture in rng.permutation(2 * list(REACH)[1:]).tolist():
        for action in ("rest", gesture):
            effort = np.sin(np.linspace(0, np.pi, rng.integers(18, 32)))
            part = np.tile(REST, (len(effort), 1, 1))
            part[:, [1, 3]] += rng.uniform(0.7, 1.1) * effort[:, None, None] * REACH[action]
            poses.append(part)
            labels += [action] * len(part)
    pixels = rng.uniform(180, 220) * np.concatenate(poses) * [1, -1] + [320, 460]  # y points down
    pixels += rng.normal(scale=3, size=pixels.shape)
    lost = rng.random(pixels.shape[:2]) < 0.05
    pixels[lost] = rng.uniform(0, 480, size=(lost.sum(), 2))
    confidence = np.where(lost, 0.0, 0.8) + rng.uniform(0, 0.2, lost.shape)
    return np.dstack([pixels, confidence]), labels


tracked, labels = {}, {}
for name in ("video1", "video2", "video3", "video4", "video5"):
    tracked[name], labels[name] = film()
    lines = [
        "scorer" + ",synthetic" * 15,
        "bodyparts" + "".join(f",{joint}" * 3 for joint in JOINTS),
        "coords" + ",x,y,likelihood" * 5,
        *(f"{t}," + ",".join(f"{v:.2f}" for v in row.flat) for t, row in enumerate(tracked[name])),
    ]
    (folder / f"{name}.csv").write_text("\n".join(lines))

for line in lines[:5]:
    print(line[:70], "...")

# %% [markdown]
# ## Read it, and look at it
#
# `read_dataset` recognises the format by itself. [The manual](../docs/recordings.md) lists the
# others that it knows, and `minigcn.from_arrays` takes whatever is left. We add one thing that the
# file cannot say: below which confidence a point should count as lost. The default, 0.1, would let
# through half of our tracker's wild points.
#
# Always read the *notes*, which list whatever was filled in or ignored. And always look at the
# data, because a wrong column is plain in a picture, and invisible in an accuracy.

# %%
videos = {name: minigcn.read_dataset(folder / f"{name}.csv", min_confidence=0.5) for name in labels}

(recording,) = videos["video1"].clips
print(f"{len(recording.frames)} frames of", *videos["video1"].layout.joints)
print(*videos["video1"].notes, sep="\n")

_, y, confidence = tracked["video1"][:, JOINTS.index("left_hand")].T
lost, mended = confidence < 0.5, recording.frames[:, JOINTS.index("left_hand"), 1]

figure, ax = plt.subplots(figsize=(8, 2.9), layout="constrained")
ax.plot(mended, color=plots.COLOURS[0], label="as it is read")
ax.plot(np.flatnonzero(lost), y[lost], "x", color=plots.COLOURS[1], label="low confidence")
ax.set(xlabel="frame", ylabel="y of left_hand (pixels)", ylim=(490, -10))
figure.legend(loc="outside upper center", ncols=2, frameon=False)
show(figure, "A hand's height over a video. The tracker's wild points are left out of the curve")

# %% [markdown]
# The crosses are what the file says, and the curve ignores them. But a lost point cannot simply be
# left empty, since one NaN would spread through $A X$ to every joint, and from there to the loss
# and to every weight. So the reader fills in the gaps.
#
# Suppose that a joint was last seen at frame $a$, and is next seen at frame $b$. We take it to move
# at a steady speed in between, which is called *linear interpolation*. By frame $t$ it has gone a
# fraction $w = (t - a) / (b - a)$ of the way:
#
# $$
# x_t = x_a + w (x_b - x_a) = (1 - w) x_a + w x_b .
# $$
#
# Before the first sighting and after the last, it stays where it was seen.


# %%
def fill(track, lost):
    """One coordinate over time, with its lost frames filled in."""
    seen, filled = np.flatnonzero(~lost), track.copy()
    for t in np.flatnonzero(lost):
        a, b = max(seen[seen < t], default=seen[0]), min(seen[seen > t], default=seen[-1])
        w = (t - a) / (b - a) if b > a else 0
        filled[t] = (1 - w) * track[a] + w * track[b]
    return filled


assert np.allclose(fill(y, lost), mended, atol=0.01)  # the file has two decimals

# %% [markdown]
# ## From frames to windows
#
# To train, we need a label for every frame of a few videos, including a label such as "rest" for
# when nothing happens. You would make those by watching the videos. Ours come from the program that
# acted them out.
#
# Our model labels clips, and not frames. So we cut a short clip around each frame, called a
# *window*, and give it the label of its middle frame. A window should be about as long as one
# action. At the two ends of the video, we repeat the first or the last frame to fill it.

# %%
from minigcn.skeletons.windows import cut

WINDOW = 21


def windows(frames, size):
    """(T, joints, 2) to (T, size, joints, 2): the frames around each frame."""
    around = np.arange(len(frames))[:, None] + np.arange(size) - size // 2
    return frames[np.clip(around, 0, len(frames) - 1)]


def labelled(*names):
    frames = [videos[name].clips[0].frames for name in names]
    return minigcn.from_arrays(frames, [labels[name] for name in names], names, JOINTS)


theirs = cut(labelled("video1"), WINDOW).clips
assert np.array_equal(windows(recording.frames, WINDOW), [clip.frames for clip in theirs])
assert [clip.label for clip in theirs] == labels["video1"]

# %% [markdown]
# Two neighbouring windows share all but one of their frames. If one were in training and the other
# in the test, the model would be tested on what it had already seen, and would score far too well.
# So we split by *video*, before any window is cut. We train on four people, and test on the fifth.
#
# `ActionModel` does the whole job, from clips to labels: it makes the signals, and trains a
# `GCNClassifier` on them. For windows it chooses a network of three layers, which tutorial 17
# explains. One setting needs your judgement. The library also trains on slightly altered copies of
# each window, and by default it mirrors some of them. That is free data if left and right do not
# matter. Here they do, since a mirrored "raise left" is a "raise right" with the wrong label. So we
# set the share of mirrored copies to 0. The library looks for such pairs of classes, and would find
# this one, but you know your classes best.

# %%
train, test = labelled("video1", "video2", "video3", "video4"), labelled("video5")

settings = {"window": WINDOW, "mirrored": 0, "epochs": 20, "jitter": 4}  # four altered copies
model = minigcn.ActionModel(**settings).fit(train)

accuracy, resting = model.score(test), np.mean(np.array(labels["video5"]) == "rest")
print(f"{accuracy:.0%} of the new person's frames are right")
print(f"always answering 'rest' would get {resting:.0%}")
assert accuracy > resting + 0.25

# %% [markdown]
# The second number is there because rest fills so much of a recording that a useless model can look
# respectable. Expect less from real gestures than from these synthetic ones, which are easy.
#
# ## From windows to a timeline
#
# Labelling each window by itself would make the answer flicker wherever the model is unsure.
# `segment` steadies it in two ways. Each frame takes the mean probabilities of its neighbours, and
# a new label takes over only after it has won several frames in a row. The result is a list of
# *spans*, which are stretches of frames with one label. As in a Python slice, `end` is the first
# frame after the span.

# %%
from itertools import groupby

from minigcn.actions.segments import Span
from minigcn.plots.timeline import timeline

spans = model.segment(videos["video5"])  # the tracker's file alone, with no labels
for span in spans[:4]:
    print(f"frames {span.start:3} to {span.end:3}: {span.label}")

truth, start = [], 0
for label, run in groupby(labels["video5"]):
    truth.append(Span(spans[0].clip, start, start + len(list(run)), label))
    start = truth[-1].end

show(timeline(spans, truth), "The model's spans lie above the true ones, and follow them closely")
assert [span.label for span in spans][: len(truth)] == [span.label for span in truth]

# %% [markdown]
# Every gesture is found, in the right order. The errors are at the boundaries, where a hand has
# barely begun to move.
#
# ## When the data are wrong
#
# A classifier answers whatever it is given, and often with great confidence. So the library
# compares each new recording with a summary of those that it was trained on. Where the fault is
# clear, it corrects it, and says so in a `DataWarning`. Here is the same video as if it had been
# filmed at three times the resolution.

# %%
larger = minigcn.from_arrays([3 * videos["video5"].clips[0].frames], joints=JOINTS)
with warnings.catch_warnings(record=True, action="always") as caught:
    corrected = model.segment(larger)

assert caught[0].category is minigcn.DataWarning
assert [span.label for span in corrected] == [span.label for span in spans]
print(textwrap.fill(str(caught[0].message), 90))

# %% [markdown]
# The same gestures are found as before. Where no reading is clear, the library refuses the
# recording, and names the setting that would settle it. The manual lists
# [what is corrected and what is refused](../docs/recordings.md).
#
# ## Save it, and use it
#
# A saved model holds the weights, the classes, the joints' names and the scaling, so new recordings
# are treated just as the old ones were. Using it needs no Python code. The cell below saves it, and
# runs this command, which writes the spans as a table, as JSON and as a picture:
#
# ```sh
# minigcn segment model.npz video5.csv --min-confidence 0.5 --out timeline
# ```

# %%
minigcn.save_model(model, folder / "model.npz")

command = "minigcn segment model.npz video5.csv --min-confidence 0.5 --out timeline"
subprocess.run(
    [sys.executable, "-m", *command.split()], cwd=folder, check=True, capture_output=True
)

print("timeline/ holds", *sorted(path.name for path in (folder / "timeline").iterdir()))
rows = (folder / "timeline" / "segments.csv").read_text(encoding="utf-8-sig").splitlines()
print(*rows[:4], sep="\n")
assert len(rows) == 1 + len(spans)

# %% [markdown]
# Training can be done from a shell too, with `minigcn train TABLE --window 21`, if the table has a
# `label` column. The manual's page on [long recordings](../docs/actions.md) shows that, and
# gives results on real ones.
#
# With a live camera there is no file. A `Segmenter` takes the frames as they arrive, and returns
# each span once it has ended. It runs somewhat behind, because it needs the second half of a
# frame's window before it can label that frame.

# %%
live, found = minigcn.Segmenter(minigcn.load_model(folder / "model.npz")), []
for pose in videos["video5"].clips[0].frames:
    found += live.feed(pose)
found += live.finish()

assert [(s.start, s.end, s.label) for s in found] == [(s.start, s.end, s.label) for s in spans]
workspace.cleanup()

# %% [markdown]
# ## The same on a GPU
#
# > **This section has not been run on a GPU.** The output here comes from a CPU. The assertions
# > will tell you whether it works on yours.
#
# A *GPU* is a graphics processor, which is fast at large array operations. If you have one from
# NVIDIA, install [CuPy](https://cupy.dev) with `pip install "cupy-cuda12x[ctk]"` or
# `pip install "cupy-cuda13x[ctk]"`, to match the CUDA version that `nvidia-smi` shows. The `[ctk]`
# adds the parts of NVIDIA's toolkit that CuPy needs. Then set `DEVICE` below to `"cuda"`.
#
# CuPy has NumPy's functions, for arrays that live on the GPU. Our gradients are made of nothing but
# such functions, so there is nothing to rewrite. Each function just asks its input which library it
# belongs to, and by convention calls the answer `xp`. Here is crispmax from tutorial 6, written in
# that way.

# %%
from array_api_compat import array_namespace

from minigcn.arrays import to_device, to_numpy

DEVICE = "cpu"  # <-- SET THIS to "cuda" to use a GPU


def crispmax(A_hat, gamma):
    xp = array_namespace(A_hat)  # NumPy or CuPy
    e = xp.exp(gamma * (A_hat - xp.max(A_hat, axis=0)))
    return e / xp.sum(e, axis=0)


A_hat = rng.normal(size=(4, 5, 5))
on_the_cpu, _ = minigcn.make_constraint("orth", gamma=2.0).forward(A_hat)
assert np.allclose(to_numpy(crispmax(to_device(A_hat, DEVICE), 2.0)), on_the_cpu)

brief = settings | {"epochs": 3}  # enough to see that it learns
there = minigcn.ActionModel(**brief, device=DEVICE).fit(train)
print(f"trained on {DEVICE}: {there.score(test):.0%} of the frames are right")

# %% [markdown]
# The whole library is written like that, so training on a GPU takes one argument, or
# `--device cuda` in a shell. Do not expect a gain at this size. Each operation on a GPU has a fixed
# cost to start, and with five joints there is almost no arithmetic to pay that back. Try it when
# you have many joints and a large `batch_size`.
#
# ## What to take away
#
# - Give the reader a threshold for the confidence, read its notes, and look at the data.
# - To label frames, classify a window around each one, and steady the result into spans.
# - Split by video or by person, never by window, and compare with always answering "rest".
# - An altered copy of a clip is free data only if it keeps the label.
#
# Try the [exercises](exercises/exercise_12_your_own_data.py), then go on to [13. Reading a learned
# graph](13_reading_a_graph.py).
