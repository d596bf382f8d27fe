# %% [markdown]
# # 4. Learning the graph
#
# In $A X W$, we learned $W$ and took $A$ as given. But the product does not know which of its
# factors is "the weights" and which is "the graph". If $E$ has a gradient with respect to one, it
# has a gradient with respect to the other. That observation is the heart of the paper.
#
# **You will learn**
#
# - how to derive $\partial E / \partial A$, and what its entries mean;
# - that gradient descent can find a graph which it was never shown;
# - what goes wrong when $A$ is left entirely free.
#
# ## Hide a graph
#
# Nobody knows the right graph for real recordings, so they cannot tell us whether we have found it.
# Instead we *plant* one: we make synthetic data from a graph that we choose, and then hide that
# graph from the model. Each example in the data is called a *sample*.
#
# 1. Draw a secret graph $A^\star$ and secret filters $W^\star$.
# 2. For each sample, fill $X$ with pure noise.
# 3. Label each node with the position of the largest entry in its row of $A^\star X W^\star$.
#
# Unlike a skeleton, the secret graph is *directed*: node $i$ can take from node $j$ without $j$
# taking from $i$, so its matrix is not symmetric. Each node takes the mean of two others, and
# nothing from itself.
#
# The learner gets only $X$ and the labels. A node's own features therefore say nothing about its
# label. To beat a guess, the learner has to find out whom each node listens to.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots
from minigcn.experiments.planted import edge_auc, make_planted

n, s, classes = 20, 4, 3
planted = make_planted(nodes=n, degree=2, samples=1000, features=s, classes=classes, seed=0)
assert np.array_equal(planted.labels, (planted.A @ planted.X @ planted.W).argmax(axis=-1))

is_edge = planted.A > 0
print(f"{is_edge.sum()} edges among {n * n} possible ones, each of weight {planted.A.max()}")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.8), layout="constrained")
ring = np.stack([np.sin(np.arange(n) * 2 * np.pi / n), np.cos(np.arange(n) * 2 * np.pi / n)], 1)
for i, j in np.argwhere(is_edge):
    colour, width = (plots.COLOURS[1], 2) if i == 0 else ("0.7", 0.8)
    arrow = {"arrowstyle": "-|>", "shrinkA": 9, "shrinkB": 9, "color": colour, "lw": width}
    arrow["connectionstyle"] = "arc3,rad=0.3" if (j - i) % n < n / 2 else "arc3,rad=-0.3"
    left.annotate("", ring[i], ring[j], arrowprops=arrow, zorder=2 if i == 0 else 1)
for i, point in enumerate(ring):
    left.text(
        *point, f"{i:^2}", size=8, ha="center", va="center", bbox={"boxstyle": "circle", "fc": "w"}
    )
left.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), aspect="equal", title="what node 0 listens to")
left.set_axis_off()
plots.matrix(right, planted.A, "the secret graph A*", xlabel="from node j", ylabel="to node i")
show(figure, "A random directed graph on 20 nodes, as arrows and as a matrix")

# %% [markdown]
# ## The gradient
#
# Our model is a single convolution, $Z = A X$ and $Y = Z W$, and row $i$ of $Y$ holds the class
# scores of node $i$. From the last tutorial we know $dY = (p - t) / N$, where $N$ now counts the
# labels of all nodes, and $dZ = dY \, W^\top$. One step is left.
#
# The entry $A_{ij}$ is what node $i$ takes from node $j$. Since $Z_{if} = \sum_j A_{ij} X_{jf}$,
# it touches only row $i$ of $Z$, and it moves $Z_{if}$ at the rate $X_{jf}$. Add up the ways:
#
# $$
# dA_{ij} = \sum_f dZ_{if} \, \frac{\partial Z_{if}}{\partial A_{ij}} = \sum_f dZ_{if} \, X_{jf},
# \qquad \text{that is,} \qquad dA = dZ \, X^\top.
# $$
#
# It is the rule for a product again, applied to the left factor. And it has a meaning. The row
# $-dZ_{i,:}$ is the change that node $i$ *wants* in what it gathers. The row $X_{j,:}$ is what node
# $j$ *has*. Descent moves $A_{ij}$ along $-dA_{ij}$, which is the dot product of those two rows,
# and is large when they point the same way:
#
# > An edge grows when one node has what another one wants.
#
# Notice that the formula does not ask whether the edge exists. An entry of zero has a gradient like
# any other, so descent can create edges.
#
# Every sample uses the same $A$, so the gradients of a batch add up. Here the batch-last layout
# pays off a second time. In the wide matrices of shape `(n, s * samples)`, the sum over $f$ and
# the sum over samples are one and the same sum over columns.


# %%
def scores(A, W, X):
    """X (n, s, samples) to Z (n, s, samples) and Y (n, classes, samples)."""
    Z = (A @ X.reshape(n, -1)).reshape(X.shape)
    return Z, W.T @ Z


def loss_and_gradients(A, W, X, T):
    Z, Y = scores(A, W, X)
    Y = Y - Y.max(axis=1, keepdims=True)
    log_p = Y - np.log(np.exp(Y).sum(axis=1, keepdims=True))
    N = T.sum()  # the number of labels

    dY = (np.exp(log_p) - T) / N
    dW = (Z @ dY.mT).sum(axis=0)
    dZ = W @ dY
    dA = dZ.reshape(n, -1) @ X.reshape(n, -1).T  # the new line
    return -(T * log_p).sum() / N, dA, dW


def batch(samples):
    """Some samples and their one-hot labels, with the batch last."""
    X, T = planted.X[samples], np.eye(classes)[planted.labels[samples]]
    return X.transpose(1, 2, 0).copy(), T.transpose(1, 2, 0).copy()


(X, T), (X_test, T_test) = batch(slice(500)), batch(slice(500, None))

# %% [markdown]
# ## Check it
#
# Nudging all 400 entries in turn would take 800 passes. There is a cheaper way, which is to nudge
# them *all at once*. Draw a random matrix $D$, and move $A$ to $A + hD$. Each entry then moves by
# $h D_{ij}$, and changes the loss by $dA_{ij}$ times that. So the slope along the direction $D$
# must be $\sum_{ij} dA_{ij} D_{ij}$, and a wrong gradient has next to no chance of getting that
# number right.
#
# In the library, learning the graph means exchanging `nn.Fixed` for `nn.Learned`. That takes the
# matrix's starting value, which it calls `A_hat`, and a *constraint*, which is a rule that the
# matrix must obey. For now we ask for none.

# %%
rng = np.random.default_rng(0)
A, W = rng.normal(size=(n, n)), rng.normal(size=(s, classes))
E, dA, dW = loss_and_gradients(A, W, X, T)

D, h = rng.normal(size=(n, n)), 1e-5
up, down = (loss_and_gradients(A + step * D, W, X, T)[0] for step in (h, -h))
print(f"slope along D: derived {(dA * D).sum():.8f}, measured {(up - down) / (2 * h):.8f}")
assert np.isclose((dA * D).sum(), (up - down) / (2 * h), rtol=1e-6)

source = nn.Learned(A[None], minigcn.make_constraint("none"))
network = nn.Sequential(
    conv=nn.GraphConv(source, W[None], np.zeros(classes)), loss=nn.SoftmaxCrossEntropy(T)
)
E_library, caches = network.forward(X)
_, grads = network.backward(1.0, caches)
assert np.isclose(E, E_library)
assert np.allclose(dA, grads["conv.A_hat"][0]) and np.allclose(dW, grads["conv.W"][0])

# %% [markdown]
# ## The third gradient
#
# A convolution has three factors, and we now have the gradients of two. Our $X$ is data, so it
# needs none. But in a deeper network $X$ is the output of the layer below, whose backward pass
# starts from $dX$. The entry $X_{jf}$ reaches every node $i$ that listens to $j$, and moves
# $Z_{if}$ at the rate $A_{ij}$. Add up the ways once more:
#
# $$
# dX_{jf} = \sum_i dZ_{if} \, A_{ij} ,
# \qquad \text{that is,} \qquad dX = A^\top dZ = A^\top dY \, W^\top .
# $$
#
# Transposing $A$ turns every edge around. So the gradient travels along the same edges as the
# signal did, but backwards: each node hears what all of its listeners want. Every sample has an $X$
# of its own, so this time nothing is summed over the batch.
#
# With $K$ matrices, $Y = \sum_k A_k X W_k$. Each $A_k$ and each $W_k$ is in one term, but $X$ is in
# all of them, and whatever is reused, sums. This is the convolution's whole backward pass:
#
# $$
# dA_k = dY \, (X W_k)^\top , \qquad dW_k = (A_k X)^\top dY , \qquad
# dX = \sum_k A_k^\top dY \, W_k^\top .
# $$
#
# We check $dX$ along a random direction, and against the library. The loss $E = \sum dY \odot Y$
# serves for that, since its gradient is whichever $dY$ we like.

# %%
draw = np.random.default_rng(1).normal
A_k, W_k = draw(size=(2, n, n)), draw(size=(2, s, classes))  # K = 2
dY, D = draw(size=T.shape), draw(size=X.shape)
dX = sum((A_k[k].T @ (W_k[k] @ dY).reshape(n, -1)).reshape(X.shape) for k in range(2))

conv = nn.GraphConv(nn.Fixed(A_k), W_k, None)
up, down = ((dY * conv.forward(X + step * D)[0]).sum() for step in (h, -h))
assert np.isclose((dX * D).sum(), (up - down) / (2 * h), rtol=1e-6)
assert np.allclose(dX, conv.backward(dY, conv.forward(X)[1])[0])

# %% [markdown]
# ## Watch it find the graph
#
# Both matrices start as small random numbers. They cannot both start at zero, because $dA$ has a
# factor $W$ and $dW$ has a factor $A$, so neither would ever move.


# %%
def train(X, T, seed, steps=200, rate=0.3):
    """Descent with momentum. Returns the A and W of every step."""
    rng = np.random.default_rng(seed)
    A, W = 0.05 * rng.normal(size=(n, n)), 0.05 * rng.normal(size=(s, classes))
    path, vA, vW = [(A, W)], 0, 0
    for _ in range(steps):
        _, dA, dW = loss_and_gradients(A, W, X, T)
        vA, vW = 0.9 * vA + dA, 0.9 * vW + dW
        A, W = A - rate * vA, W - rate * vW
        path.append((A, W))
    return path


def accuracy(A, W, X, T):
    return np.mean(scores(A, W, X)[1].argmax(axis=1) == T.argmax(axis=1))


path = train(X, T, seed=1)

snapshots = {f"step {step}": path[step][0] for step in (0, 30, 40, 200)}
figure, axes = plt.subplots(1, 4, figsize=(10.5, 2.7), layout="constrained")
for ax, (title, A) in zip(axes, snapshots.items(), strict=True):
    figure.colorbar(plots.matrix(ax, A, title, xlabel="from node j"), shrink=0.7)
axes[0].set_ylabel("to node i")
show(figure, "The learned matrix starts as noise, and the planted edges emerge from it")

# %% [markdown]
# Compare the last panel with the secret graph. To put a number on the likeness, pick one planted
# edge and one non-edge at random, and ask how often the edge has the larger $\lvert A_{ij} \rvert$.
# This is called the *AUC*, for "area under the curve", after another way of computing it. It is ½
# for a guess, and 1 when every edge is stronger than every non-edge. We also report the *accuracy*,
# which is the share of the labels that the model gets right.

# %%
A, W = path[-1]
auc = np.mean(abs(A[is_edge])[:, None] > abs(A[~is_edge]))
print(f"AUC {auc:.3f}, test accuracy {accuracy(A, W, X_test, T_test):.1%}")
assert auc == edge_auc(abs(A), planted.A) == 1

steps = range(0, 201, 2)
figure, ax = plt.subplots(figsize=(6, 3), layout="constrained")
aucs = [edge_auc(abs(path[step][0]), planted.A) for step in steps]
ax.plot(steps, aucs, color=plots.COLOURS[0], label="AUC of the edges")
accuracies = [accuracy(*path[step], X_test, T_test) for step in steps]
ax.plot(steps, accuracies, "--", color=plots.COLOURS[1], label="test accuracy")
ax.set(xlabel="step", ylabel="score", ylim=(0.3, 1.02))
ax.legend(frameon=False, loc="lower right")
show(figure, "The AUC and the accuracy rise from chance to the top")

# %% [markdown]
# Every edge is found, from nothing but noise and labels.
#
# It matters that each *node* has a label here, because that ties row $i$ of $A$ to node $i$. A clip
# has only one label for all its nodes, and then the rows of $A$ can come out in any order. Tutorial
# 13 explains why, and what to do about it.
#
# ## Two troubles with a free matrix
#
# ### Its size and sign mean nothing
#
# For any number $c \ne 0$, the pair $(cA, W/c)$ makes the same predictions as $(A, W)$. The loss
# cannot prefer one, so the weights need not come out near the planted ½, and the random start
# decides their sign. That is why we ranked the edges by absolute value.

# %%
weights = []
for seed in range(4):
    A, W = train(X, T, seed, steps=100)[-1]
    assert np.allclose(scores(-3 * A, W / -3, X)[1], scores(A, W, X)[1])
    weights.append(A[is_edge].mean())
    auc = edge_auc(abs(A), planted.A)
    print(f"seed {seed}: mean weight of an edge {weights[-1]:+.2f}, AUC {auc:.3f}")
assert min(weights) < 0 < max(weights)

# %% [markdown]
# ### It has many parameters
#
# $W$ has 12 entries and $A$ has 400. With 500 samples that did no harm. With 20, the model has
# room to learn the noise by heart.

# %%
X_few, T_few = batch(slice(20))
A_few, W_few = train(X_few, T_few, seed=1)[-1]
seen, unseen = accuracy(A_few, W_few, X_few, T_few), accuracy(A_few, W_few, X_test, T_test)
print(f"20 samples: accuracy {seen:.0%} in training and {unseen:.0%} in the test")
print(f"AUC {edge_auc(abs(A_few), planted.A):.2f}")
assert seen > 0.95 and unseen < 0.65

named = {"the secret graph": planted.A, "from 500 samples": path[-1][0], "from 20 samples": A_few}
figure = plots.matrices(named, xlabel="from node j", ylabel="to node i")
show(figure, "From 500 samples the graph is clean. From 20 it is buried in noise")

# %% [markdown]
# Data are usually scarce. SBU has 282 clips, and a single $A$ on its 30 joints has 900 entries. The
# paper's answer is to allow only matrices that *look like graphs*. It has three such constraints,
# called stochasticity, orthogonality and symmetry, and the next three tutorials explain one each.
#
# ## What to take away
#
# - $dA = dZ \, X^\top$, summed over the batch. An edge grows when one node has what another wants.
# - $dX = A^\top dZ$. The gradient goes back along the edges, to the layer below.
# - With enough data, descent finds every planted edge, but not their size or sign.
# - With little data, a free $A$ overfits. It needs constraints.
#
# Try the [exercises](exercises/exercise_04_learning_the_graph.py), then go on to
# [5. Stochasticity](05_stochasticity.py).
