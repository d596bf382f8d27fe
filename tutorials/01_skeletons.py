# %% [markdown]
# # 1. Skeletons as graphs
#
# A depth camera reports where each joint of a body is, many times a second. From those dots alone
# you can tell a kick from a handshake. In this course you build a network that can tell them apart
# too, and that works out for itself which joints should exchange information. It is a *graph
# convolutional network* (GCN), the model of Hichem Sahbi's [Learning Connectivity with Graph
# Convolutional Networks](https://arxiv.org/abs/2112.03328). "The paper" always means that one, and
# we follow its conference poster.
#
# You need to know NumPy, how to multiply matrices, and the chain rule from calculus. Everything
# else is explained when it is first needed, and the [notation](README.md#notation) is listed in one
# place. The code is full of `assert` lines. Each states something that the text claims, and would
# stop the program if the claim were false.
#
# **You will learn** how to turn a recording into the two matrices that a graph network reads:
#
# - the *adjacency matrix*, which says which joints are linked;
# - the *signal*, with one row of numbers for each joint, however long the recording is.
#
# ## A clip
#
# A *clip* is a short recording of one action. It is a sequence of *frames*, and each frame gives
# the position of every joint at one moment. The kind of action, such as kicking, is the clip's
# *class*, and the name of its class is its *label*.
#
# The built-in clips are synthetic: a program poses two stick figures and adds a sensor's noise.
# They have the same joints and the same eight classes as SBU Kinect Interaction, or SBU for short,
# which is the set of real recordings that the paper uses. Positions are on the same scale as in
# SBU, where one unit is a little more than a metre.
#
# In the code, `pairs` is the number of pairs of people who act. The *seed* is the number from which
# the random generator starts, so the same seed always gives the same clips.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import plots

data = minigcn.make_interactions(seed=0, pairs=4)
clip = next(clip for clip in data.clips if clip.label == "kicking")
T, n, d = clip.frames.shape

print(f"{len(data.clips)} synthetic clips of: {', '.join(data.classes)}")
print(f"this one has {T} frames of {n} joints, each with {d} coordinates")
show(plots.animate_clip(clip, data.layout), "One synthetic stick figure kicks at another")

# %% [markdown]
# ## The graph
#
# A graph is a set of *nodes* and the *edges* that join pairs of them. Here the nodes are joints,
# and the edges are bones. Two nodes that share an edge are *neighbours*. If we number the joints,
# the whole graph fits in one square matrix, called its *adjacency matrix*:
#
# $$
# B_{ij} = \begin{cases} 1 & \text{if a bone joins joints } i \text{ and } j, \\
# 0 & \text{otherwise.} \end{cases}
# $$

# %%
joints, bones = data.layout.joints, data.layout.bones

B = np.zeros((n, n))
for i, j in bones:
    B[i, j] = B[j, i] = 1  # a bone has no direction

assert np.array_equal(B, data.layout.adjacency())

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
figure.get_layout_engine().set(wspace=0.08)
plots.draw_skeleton(left, clip.frames[0], data.layout, names=True)
plots.matrix(right, B, "B: dark where there is a bone", joints, joints)
show(figure, "Two skeletons with named joints, and their adjacency matrix of two separate blocks")

# %% [markdown]
# Look at what is missing. The matrix has a block for person A, a block for person B, and nothing
# in between. Yet a kick is *about* one person's foot and the other's body.
#
# Could information travel between them the long way round? A *walk* is a route that follows bones
# from joint to joint. Entry $(i, j)$ of $B^2$ is $\sum_k B_{ik} B_{kj}$, and a term of that sum is
# 1 only if joint $k$ is a neighbour of both $i$ and $j$. So the entry counts the walks of two bones
# from $i$ to $j$. In the same way, $B^r$ counts the walks of $r$ bones. If one of the $n$ joints
# can reach another at all, it can do so without visiting any joint twice, and so in fewer than $n$
# bones. It is therefore enough to add up the powers below $n$. Their sum shows that no walk of any
# length crosses from one person to the other.

# %%
a, b = data.layout.people()  # the indices of each person's joints
walks = sum(np.linalg.matrix_power(B, r) for r in range(n))

assert (walks[np.ix_(a, a)] > 0).all()  # within a person, every joint reaches every other
assert (walks[np.ix_(a, b)] == 0).all()  # between people, none does

# %% [markdown]
# This is the paper's starting point: the graph that anatomy gives us need not be the graph that
# the task wants. From tutorial 4 on, we learn the graph.
#
# ## The signal
#
# Each node needs a row of numbers, its *descriptor*. The obvious one is the joint's whole path,
# but clips differ in length, and a matrix product needs a fixed size.
#
# *Temporal chunking* cuts the clip into $M$ equal spans of time, and keeps the mean position in
# each. We take $M = 4$, as its author does in a later paper on the same recordings
# ([arXiv:2511.21625](https://arxiv.org/abs/2511.21625)). Here is what that does to the height of
# the kicking foot.

# %%
M = 4
foot = clip.frames[:, :, 1].std(axis=0).argmax()  # y is up: the joint whose height varies most
height = clip.frames[:, foot, 1]
edges = np.linspace(0, T, M + 1)
print(f"{joints[foot]}, with the chunks' boundaries at frames {edges}")

# %% [markdown]
# The boundary between two chunks can fall in the middle of a frame. We could round it, but then the
# chunks would be unequal, and a clip of three frames would have an empty one. So we let a frame be
# shared between two chunks.
#
# Say that the clip has $T$ frames, and that frame $t$ lasts from time $t$ to $t + 1$. Chunk $m$
# lasts from $e_m = mT/M$ to $e_{m+1}$. The time that the frame and the chunk have in common begins
# at the later of their two starts, and stops at the earlier of their two ends. If that comes out
# negative, they do not overlap at all, and we use zero. Dividing the overlap by the chunk's length,
# $T/M$, gives the frame's weight in the chunk's mean:
#
# $$
# P_{mt} = \frac{M}{T} \max\big(0, \; \min(t + 1, e_{m+1}) - \max(t, e_m)\big).
# $$
#
# The frames cover each chunk exactly once, so each row of $P$ sums to 1. The $M$ means of any path
# $x$ are then one product, $P x$.


# %%
def chunk_weights(T, M):
    t, edges = np.arange(T), np.linspace(0, T, M + 1)[:, None]
    overlap = np.minimum(t + 1, edges[1:]) - np.maximum(t, edges[:-1])  # (M, T)
    return np.maximum(overlap, 0) * M / T


P = chunk_weights(T, M)
assert np.allclose(P.sum(axis=1), 1)

figure, (top, bottom) = plt.subplots(2, figsize=(7.5, 4.2), height_ratios=(2, 1))
figure.set_layout_engine("constrained")
top.plot(np.arange(T) + 0.5, height, "o-", ms=4, color=plots.COLOURS[0], label="every frame")
top.stairs(P @ height, edges, baseline=None, lw=2.5, color=plots.COLOURS[1], label="chunk means")
top.set(xlim=(0, T), xlabel="time (frames)", ylabel=f"y of {joints[foot]}")
top.legend(frameon=False)
plots.matrix(bottom, P, "P: a paler frame is shared by two chunks", xlabel="frame", ylabel="chunk")
show(figure, "The foot rises and falls, and four steps follow it. Below, the weights of the frames")

# %% [markdown]
# Do that for x, y and z, and lay the four mean positions end to end. Each joint gets
# $s = 4 \times 3 = 12$ numbers. Stack the joints, and the clip is one matrix $X$ of shape
# $(n, s)$. The paper calls it $U^\top$.
#
# One more step comes first. Where the two people stood in the room says nothing about what they
# did, so we move the clip's mean position to the origin.


# %%
def describe(frames, M=4):
    """A clip (T, n, 3) as a signal (n, 3 M), with columns x₀ y₀ z₀ x₁ y₁ z₁ ..."""
    centred = frames - frames.mean(axis=(0, 1))
    means = np.einsum("mt,tjc->jmc", chunk_weights(len(frames), M), centred)
    return means.reshape(len(means), -1)


X = describe(clip.frames)

columns = [f"{axis}{m}" for m in range(M) for axis in "xyz"]
figure, ax = plt.subplots(figsize=(6.5, 5), layout="constrained")
image = plots.matrix(ax, X, "X: the whole clip", joints, columns, xlabel="coordinate and chunk")
ax.set_aspect("auto")
figure.colorbar(image, label="offset from the clip's centre", shrink=0.7)
show(figure, "The signal: a matrix of 30 joints by 12 features")

# %% [markdown]
# If `einsum` is new to you, read `"mt,tjc->jmc"` as a sum over the letter that the result lacks:
# entry `[j, m, c]` is the sum over `t` of `P[m, t] * centred[t, j, c]`.
#
# ## Check it
#
# Each tutorial checks its own code in two ways. The first is against the library. We also test the
# two things that we designed the signal to ignore.

# %%
from minigcn.skeletons.features import centre, chunk

for other in data.clips:
    assert np.allclose(describe(other.frames), chunk(centre(other.frames), M))

assert np.allclose(describe(clip.frames + [3, 0, -1]), X)  # elsewhere in the room
assert np.allclose(describe(np.repeat(clip.frames, 3, axis=0)), X)  # three times as slow

lengths = [len(other.frames) for other in data.clips]
shapes = {describe(other.frames).shape for other in data.clips}
print(f"clips of {min(lengths)} to {max(lengths)} frames all become {shapes}")

# %% [markdown]
# The second way is to *nudge* an input, which means to change it by a tiny amount $h$, and to watch
# the output. If $P_{mt}$ really is the weight of frame $t$, then raising the foot by $h$ in that
# frame alone must raise its mean in chunk $m$ by $P_{mt} \, h$. The change in the output, divided
# by $h$, is called a *finite difference*. It measures a derivative without any calculus, and we
# will use it to check every derivative in the course.

# %%
t, h = int(edges[1]), 0.001  # the frame in which the second chunk begins
nudged = clip.frames.copy()
nudged[t, foot, 1] += h
slope = (chunk(nudged, M) - chunk(clip.frames, M))[foot, 1::3] / h

print("measured:", slope.round(4))
print("P[:, t]: ", P[:, t].round(4))
assert np.allclose(slope, P[:, t])

# %% [markdown]
# ## What to take away
#
# - A clip becomes a graph $B$ of shape $(n, n)$ and a signal $X$ of shape $(n, s)$. Row $i$ of
#   each is about joint $i$.
# - Chunking keeps the order of events and forgets the speed. It also blurs whatever is quicker
#   than a chunk: the steps in the figure never reach the top of the kick. By default the library
#   therefore also records each joint's *spread*: the standard deviation of its position over time.
# - Bones never link the two people, which is a reason to learn the graph.
#
# Try the [exercises](exercises/exercise_01_skeletons.py), then go on to
# [2. Graph convolution by hand](02_convolution.py).
