# %% [markdown]
# # 2. Graph convolution by hand
#
# A *convolution* on an image computes each new pixel as a weighted sum of the pixels around it. The
# weights are called a *filter*, and the same filter is used at every place in the image. We would
# like to do the same on a graph. But a node's neighbours are not "to the left" or "above", and
# their number varies from node to node, so we cannot give each neighbour a weight of its own. The
# way out is to work in two steps. First each node *aggregates* its neighbours, by adding them up or
# taking their mean. Then it applies the filter to the result.
#
# **You will learn**
#
# - what each factor of $A X W$ does, on a graph small enough to check in your head;
# - how the choice of $A$ gives sums, means and differences;
# - why it matters whether the rows or the columns of $A$ sum to 1;
# - why the library keeps the batch on the *last* axis.
#
# ## Five joints
#
# We use a body of only five joints, so that every number can be checked by hand. The entries of a
# node's descriptor are called its *features*. Here each joint has two, which are its x and y in the
# plane.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

from minigcn import nn, plots
from minigcn.skeletons.layouts import Layout

joints = ("head", "neck", "torso", "elbow", "hand")
layout = Layout(joints, bones=((0, 1), (1, 2), (1, 3), (3, 4)))
B = layout.adjacency()
X = np.array([[0, 6], [0, 4], [0, 0], [3, 3], [5, 5]], dtype=float)
n, s = X.shape


def draw_body(ax):
    for i, j in layout.bones:
        ax.plot(*X[[i, j]].T, "o-", color="0.65", lw=2, zorder=1)
    for name, point in zip(joints, X, strict=True):
        ax.annotate(
            name, point, xytext=(7, -9) if point[0] else (-33, -3), textcoords="offset points"
        )
    ax.set(xlabel="x", ylabel="y", xlim=(-2, 7), ylim=(-2, 7), aspect="equal")


figure, axes = plt.subplots(1, 4, figsize=(10, 3), width_ratios=(5, 5, 2, 2), layout="constrained")
draw_body(axes[0])
plots.matrix(axes[1], B, "B", joints, joints)
plots.matrix(axes[2], X, "X", joints, "xy")
plots.matrix(axes[3], B @ X, "B X", joints, "xy")
show(figure, "A body of five joints, its adjacency B, its signal X, and the product B X")

# %% [markdown]
# ## Multiplying from the left mixes nodes
#
# Write out row $i$ of the product of any $(n, n)$ matrix $A$ with $X$:
#
# $$
# (A X)_{i,:} = \sum_j A_{ij} \, X_{j,:}
# $$
#
# It is a weighted sum of the rows of $X$. So **$A_{ij}$ is how much node $i$ takes from node $j$**.
# Hold on to that sentence: it settles every question about transposes in this course. A matrix
# that is used in this way is called an *operator*.
#
# With $A = B$, each joint adds up its neighbours. The neck gets head + torso + elbow, which is
# $(0, 6) + (0, 0) + (3, 3) = (3, 9)$. Find it in the figure.

# %%
Z = np.zeros((n, s))
for i in range(n):
    for j in range(n):
        Z[i] += B[i, j] * X[j]

assert np.array_equal(Z, B @ X)
assert Z[joints.index("neck")].tolist() == [3, 9]

# %% [markdown]
# ## Means and differences
#
# A sum grows with the number of neighbours, which is called the node's *degree*. To remove that
# effect, divide each row of $B$ by its sum. The new matrix $R$ takes the *mean* of each node's
# neighbours, which says roughly where that part of the body is.
#
# If we subtract that mean from the node's own value, we get a *difference*, which says how far the
# joint sticks out from its neighbours. That is a matrix product too. With $I$ for the identity
# matrix,
#
# $$
# X - R X = (I - R) X.
# $$
#
# $I - R$ is called the random-walk *Laplacian*. Its rows sum to 0, so it ignores anything that all
# the nodes have in common, such as a shift of the whole body.

# %%
I = np.eye(n)
R = B / B.sum(axis=1, keepdims=True)
means, differences = R @ X, (I - R) @ X

assert np.allclose(means[joints.index("neck")], [1, 3])  # (3, 9) over three neighbours
assert np.allclose((I - R) @ (X + [10, -7]), differences)

figure, axes = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
plots.matrix(axes[0], R, "R: means", joints, joints, limits=(-1, 1))
plots.matrix(axes[1], I - R, "I − R: differences", joints, joints)
draw_body(axes[2])
inner = [joints.index("neck"), joints.index("elbow")]  # the others have one neighbour each
axes[2].plot(*means[inner].T, "D", color=plots.COLOURS[0], label="mean of neighbours")
arrows = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.012}
axes[2].quiver(
    *means[inner].T, *differences[inner].T, color=plots.COLOURS[1], label="difference", **arrows
)
axes[2].legend(loc="lower right", fontsize=8, frameon=False)
show(figure, "R, I − R, and arrows to the neck and the elbow from the mean of their neighbours")

# %% [markdown]
# The elbow's arrow would vanish if the elbow lay midway along a straight arm. One matrix product
# has measured a bend.
#
# ## Rows against columns
#
# We could have divided each *column* of $B$ by its sum instead. Call that $C$. It is a different
# operator, with a different promise.
#
# - If the **rows** sum to 1, each node *takes* a mean. A signal with the same value $v$ at every
#   node stays as it is: $\sum_j R_{ij} \, v = v$.
# - If the **columns** sum to 1, each node *gives* its signal away in shares. The total over the
#   nodes stays as it is: $\sum_i \sum_j C_{ij} x_j = \sum_j x_j \sum_i C_{ij} = \sum_j x_j$.

# %%
C = B / B.sum(axis=0, keepdims=True)
ones = np.ones(n)

assert np.allclose(R @ ones, ones) and np.isclose((C @ ones)[joints.index("neck")], 2.5)
assert np.allclose((C @ X).sum(axis=0), X.sum(axis=0))
assert not np.allclose((R @ X).sum(axis=0), X.sum(axis=0))

named = {
    "R: rows sum to 1": R,
    "R · ones": R @ ones,
    "C: columns sum to 1": C,
    "C · ones": C @ ones,
}
figure = plots.matrices(named, joints, joints, same_scale=True)
show(figure, "R leaves a signal of ones as it is. C piles it up at the neck")

# %% [markdown]
# Under $C$ the neck collects 2.5: all of the head's, all of the torso's, and half of the elbow's.
# That is no mean. A matrix with no negative entries, whose rows or whose columns sum to 1, is
# called *stochastic*. **The paper's stochastic matrices are of the second kind**, like $C$, and
# tutorial 5 shows what they are good for.
#
# ## Multiplying from the right mixes features
#
# So far nothing can be learned. The filters are the columns of a matrix $W$, with a row for each
# feature. With $Z = A X$,
#
# $$
# (Z W)_{ic} = \sum_f Z_{if} \, W_{fc}.
# $$
#
# Only row $i$ of $Z$ appears, and $W$ has no index $i$. So every node applies the *same* filters to
# what it has gathered, which is what makes this a convolution.
#
# Aggregating and filtering together make one *layer*, and a network is a stack of layers. But two
# such layers in a row give $A (A X W_1) W_2 = A^2 X (W_1 W_2)$, which is just one layer with
# another operator and other filters. Each layer therefore ends with a *non-linearity*, a simple
# bent function that is applied to every entry. We use $\mathrm{ReLU}(y) = \max(y, 0)$, the
# *rectified linear unit*, which replaces negative numbers by zero.
#
# Here are three filters, set by hand, that ask of each joint: am I to the right of my neighbours,
# above them, or below them?

# %%
W = np.array([[1, 0, 0], [0, 1, -1]], dtype=float)
H = np.maximum((I - R) @ X @ W, 0)

filters = ("right", "above", "below")
figure, axes = plt.subplots(1, 4, figsize=(9.5, 3), width_ratios=(2, 2, 3, 3), layout="constrained")
plots.matrix(axes[0], differences, "Z = (I − R) X", joints, "xy", limits=(-4, 4))
plots.matrix(axes[1], W, "W", "xy", filters)
plots.matrix(axes[2], differences @ W, "Z W", joints, filters)
plots.matrix(axes[3], H, "ReLU(Z W)", joints, filters, limits=(-4, 4))
show(figure, "The differences pass through three filters and a ReLU")

# %% [markdown]
# ## Several graphs at once
#
# We need not choose between means and differences. Take $K$ operators, give each its own filters,
# and add up the results. We also add a *bias* $b$, which is one learned constant for each filter.
# Apart from the bias, this is the paper's layer:
#
# $$
# H = \mathrm{ReLU}(Y), \qquad Y = \sum_{k=1}^{K} A_k X W_k + b.
# $$
#
# An image convolution is a special case. A 3 × 3 filter has nine operators, and each $A_k$ picks
# out the neighbour in one direction.


# %%
def convolve(A, X, W, b):
    """A (K, n, n), X (n, s), W (K, s, filters) and b (filters,) give Y (n, filters)."""
    return sum(A[k] @ X @ W[k] for k in range(len(A))) + b


rng = np.random.default_rng(0)
A = np.stack([R, I - R])
W, b = rng.normal(size=(2, s, 3)), rng.normal(size=3)
Y = convolve(A, X, W, b)

# %% [markdown]
# ## Many clips at once
#
# A network is trained on many clips at a time, and such a group is called a *batch*. So $X$ needs a
# third axis, which says which clip we mean. Most libraries put that axis first. Inside this one it
# goes last, `(nodes, features, batch)`, and here is why.
#
# $A$ mixes the rows of $X$, and treats every column alike. It cannot tell the columns of one clip
# from those of the next. So lay all the clips side by side, and one product serves them all:
#
# $$
# A \begin{bmatrix} X^{(1)} & X^{(2)} & \cdots \end{bmatrix}
# = \begin{bmatrix} A X^{(1)} & A X^{(2)} & \cdots \end{bmatrix}.
# $$
#
# The order of the columns does not matter either. With the nodes on the first axis, the wide
# matrix is just `X.reshape(n, -1)`, which moves no data. With the batch first, we would have to
# copy the array, or do one tiny product for each clip, and processors are much better at one large
# product than at many small ones.
#
# The filters come out well too. At node $i$, `Z[i]` is `(features, batch)`, with one clip in each
# column, so `W.T @ Z[i]` filters every clip. NumPy's `@` repeats that over the first axis.


# %%
def aggregate(A, X):
    """A (n, n) applied to every clip of X (n, s, batch)."""
    return (A @ X.reshape(len(X), -1)).reshape(X.shape)


def convolve_batch(A, X, W, b):
    return sum(W[k].T @ aggregate(A[k], X) for k in range(len(A))) + b[:, None]


clips = rng.normal(size=(7, n, s))  # as data usually come: (batch, nodes, features)
batch = np.ascontiguousarray(clips.transpose(1, 2, 0))  # one copy, before the first layer
Y_batch = convolve_batch(A, batch, W, b)

assert np.shares_memory(batch, batch.reshape(n, -1))
for index, one_clip in enumerate(clips):
    assert np.allclose(Y_batch[:, :, index], convolve(A, one_clip, W, b))
print(f"{batch.shape} → {Y_batch.shape}")

# %% [markdown]
# You meet this layout only inside a network. The library's ready-made model, `GCNClassifier`, which
# we use from tutorial 10 on, takes the usual `(samples, nodes, features)`, and transposes it for
# you.
#
# ## Check it
#
# The library's layer does the same, and stacks the $K$ operators into one product as well.
# `nn.Fixed(A)` tells it that the operators are given, and are not to be learned. Its method
# `forward` computes the output, and also returns a *cache* of intermediate values, whose use you
# will see in the next tutorial.

# %%
layer = nn.GraphConv(nn.Fixed(A), W, b)
Y_library, cache = layer.forward(batch)
assert np.allclose(Y_library, Y_batch)

# %% [markdown]
# Now nudge the hand's $x$. With every index written out,
# $Y_{ic} = \sum_k \sum_j \sum_f A_{kij} X_{jf} W_{kfc} + b_c$, and only the terms with this one
# $j$ and $f$ can move:
#
# $$
# \frac{\partial Y_{ic}}{\partial X_{jf}} = \sum_k A_{kij} W_{kfc}.
# $$
#
# So only the nodes that take from the hand should notice.

# %%
j, f, h = joints.index("hand"), 0, 1e-3
nudged = X.copy()
nudged[j, f] += h
measured = (convolve(A, nudged, W, b) - Y) / h

assert np.allclose(measured, A[:, :, j].T @ W[:, f, :])
print("moved:", [name for name, row in zip(joints, measured, strict=True) if abs(row).max() > 1e-9])

# %% [markdown]
# ## What to take away
#
# - In $A X W$, $A$ mixes nodes and $W$ mixes features. $A_{ij}$ is what $i$ takes from $j$.
# - Rows that sum to 1 take means, rows that sum to 0 take differences, and columns that sum to 1
#   share the signal out.
# - One layer carries news across one edge. With no edge, no filter sees two joints together.
# - With the batch last, aggregating a whole batch is one matrix product.
#
# Try the [exercises](exercises/exercise_02_convolution.py), then go on to
# [3. Backpropagation by hand](03_backpropagation.py).
