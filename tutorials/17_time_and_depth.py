# %% [markdown]
# # 17. Time and depth
#
# The paper squeezes time into a few chunks before its network sees it, and our version of that
# network has one layer. Most networks for skeletons keep the frames instead, and stack many layers.
# That takes three new parts, and this tutorial derives the gradient of each. It needs tutorials 2
# to 5.
#
# **You will learn**
#
# - how to convolve over time, and why that is a graph convolution too;
# - what *batch normalisation* does, and why its gradient has three terms;
# - how a *residual* path keeps a deep network trainable;
# - how the library's deep model stands beside two well-known ones, ST-GCN and 2s-AGCN.
#
# ## A convolution over time
#
# Follow one joint through a clip of $T$ frames, and let the row $x_t$ hold its features in frame
# $t$. A convolution over time computes each output from a few neighbouring frames, with one matrix
# of filters for each offset $\tau$. With three frames,
#
# $$
# y_t = \sum_{\tau = -1}^{1} x_{t + \tau} \, W_\tau .
# $$
#
# Frames beyond either end of the clip count as zero, which is called *padding*. For example, with
# $W_1 = I$, $W_0 = 0$ and $W_{-1} = -I$, the output is $x_{t + 1} - x_{t - 1}$, which measures the
# joint's velocity.
#
# For the backward pass, each term is a product, so tutorial 3's rule applies. $W_\tau$ is used in
# every frame, so its gradients add up over the frames. The frame $x_t$ is read by three outputs,
# namely $y_{t - \tau}$ for each $\tau$, so it collects a gradient from each:
#
# $$
# dW_\tau = \sum_t x_{t + \tau}^\top \, dy_t , \qquad
# dx_t = \sum_{\tau = -1}^{1} dy_{t - \tau} \, W_\tau^\top .
# $$
#
# Notice the minus sign. The backward pass is a convolution too, with time running the other way.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots

rng = np.random.default_rng(0)


def over_time(x, W):
    """One joint's x (T, s) and W (3, s, filters) to y (T, filters). W[0] reads frame t − 1."""
    padded = np.pad(x, ((1, 1), (0, 0)))
    return sum(padded[k : k + len(x)] @ W[k] for k in range(3))


def over_time_backward(dy, x, W):
    padded = np.pad(x, ((1, 1), (0, 0)))
    dW = np.stack([padded[k : k + len(x)].T @ dy for k in range(3)])
    return over_time(dy, W[::-1].mT), dW  # the filters reversed in time, and transposed


T = 6
x, W, dy = rng.normal(size=(T, 2)), rng.normal(size=(3, 2, 4)), rng.normal(size=(T, 4))
dx, dW = over_time_backward(dy, x, W)

assert minigcn.check_gradients(lambda x: (dy * over_time(x, W)).sum(), x, gradient=lambda _: dx).ok
assert minigcn.check_gradients(lambda W: (dy * over_time(x, W)).sum(), W, gradient=lambda _: dW).ok

# %% [markdown]
# You have seen this layer before. Take the frames as the nodes of a graph, and let $S_\tau$ be the
# matrix by which frame $t$ takes from frame $t + \tau$. Then $y = \sum_\tau S_\tau \, x \, W_\tau$,
# which is the paper's layer with three fixed matrices. The library computes it in that way, for
# every joint and clip at once, on arrays of shape `(nodes, features, frames, batch)`.
#
# To shorten a clip as it goes through the network, a layer can compute only every second output.
# That is called a *stride* of 2, and it just leaves out every second row of each $S_\tau$.

# %%
S = np.stack([np.eye(T, k=tau) for tau in (-1, 0, 1)])
assert np.allclose((S @ x @ W).sum(axis=0), over_time(x, W))

layer = nn.TimeConv(W.transpose(1, 0, 2))  # the library keeps W as (features, offsets, filters)
Y, cache = layer.forward(x.T[None, :, :, None])  # one node, and a batch of one
dX, grads = layer.backward(dy.T[None, :, :, None], cache)
assert np.allclose(Y.squeeze().T, over_time(x, W))
assert np.allclose(dX.squeeze().T, dx) and np.allclose(grads["W"].transpose(1, 0, 2), dW)

named = dict(zip(["τ = −1: the frame before", "τ = 0: itself", "τ = 1: the next"], S, strict=True))
figure = plots.matrices(named, xlabel="from frame", ylabel="to frame")
show(figure, "The three operators of a convolution over time are shifted diagonals")

# %% [markdown]
# ## Batch normalisation
#
# Every layer changes the size of the signal by some factor, and in a deep network those factors
# multiply. The signal soon becomes huge or tiny, and no one learning rate suits all the layers.
# *Batch normalisation*, or batch norm, resets the size after each layer.
#
# It treats each filter's output separately, and such an output is called a *channel*. Let
# $x_1, \dots, x_N$ be all the numbers in one channel, over every joint, frame and clip of the
# batch. Batch norm subtracts their mean $\mu$, divides by their standard deviation $\sigma$, and
# then applies a learned gain $g$ and bias $b$:
#
# $$
# \mu = \frac{1}{N} \sum_i x_i , \qquad
# \sigma = \sqrt{\frac{1}{N} \sum_i (x_i - \mu)^2 + \varepsilon} , \qquad
# \hat x_i = \frac{x_i - \mu}{\sigma} , \qquad
# y_i = g \, \hat x_i + b .
# $$
#
# The tiny constant $\varepsilon$ prevents a division by zero. The two parameters are used for every
# $i$, so their gradients are sums: $db = \sum_i dy_i$ and $dg = \sum_i dy_i \, \hat x_i$.
#
# The input is harder, because $x_j$ moves $\mu$ and $\sigma$, and through them it moves *every*
# output. First find how it moves those two. In the derivative of $\sigma$, the part that comes
# through $\mu$ drops out, because the $x_i - \mu$ add up to zero:
#
# $$
# \frac{\partial \mu}{\partial x_j} = \frac{1}{N} , \qquad
# \frac{\partial \sigma}{\partial x_j}
# = \frac{1}{2 \sigma} \cdot \frac{2 (x_j - \mu)}{N} = \frac{\hat x_j}{N} .
# $$
#
# Then apply the quotient rule to $\hat x_i$. As before, $[i = j]$ is 1 if $i = j$ and 0 otherwise:
#
# $$
# \frac{\partial \hat x_i}{\partial x_j}
# = \frac{1}{\sigma} \Big( [i = j] - \frac{1}{N} - \frac{\hat x_i \, \hat x_j}{N} \Big) .
# $$
#
# Multiply by $g \, dy_i$ and sum over $i$. The two sums that appear are $db$ and $dg$ again:
#
# $$
# dx_j = \frac{g}{\sigma} \Big( dy_j - \frac{db}{N} - \hat x_j \, \frac{dg}{N} \Big) .
# $$
#
# The first term is the direct route. The second removes any part of the gradient that would only
# shift the channel, and the third any part that would only stretch it. The forward pass would undo
# both of those, so they cannot change the loss.


# %%
def batch_norm(x, g, b):
    """One channel, x (N,). Returns y and the cache."""
    sigma = np.sqrt(x.var() + 1e-5)
    x_hat = (x - x.mean()) / sigma
    return g * x_hat + b, (x_hat, sigma)


def batch_norm_backward(dy, g, cache):
    x_hat, sigma = cache
    db, dg, N = dy.sum(), dy @ x_hat, len(dy)
    return g / sigma * (dy - db / N - x_hat * dg / N), dg, db


x, dy = rng.normal(size=(2, 7))
y, cache = batch_norm(x, 1.5, 0.2)
dx, dg, db = batch_norm_backward(dy, 1.5, cache)

assert minigcn.check_gradients(
    lambda x: dy @ batch_norm(x, 1.5, 0.2)[0], x, gradient=lambda _: dx
).ok
assert abs(dx.sum()) < 1e-12 and abs(dx @ cache[0]) < 1e-3  # no shift, and next to no stretch

layer = nn.BatchNorm(np.array([1.5]), np.array([0.2]))
Y, cache = layer.forward(x[None, None])  # one node, one channel, and a batch of seven
dX, grads = layer.backward(dy[None, None], cache)
assert np.allclose(Y, y) and np.allclose(dX, dx)
assert np.allclose(grads["gain"], dg) and np.allclose(grads["b"], db)

# %% [markdown]
# There is a catch. A clip's output now depends on the other clips in its batch, which is not
# acceptable for a prediction. So when training ends, the library measures $\mu$ and $\sigma$ once
# on the training set, with `nn.fix_statistics`, and uses those constants from then on.
#
# ## Residual paths
#
# The third part is the simplest. A *residual* block adds its input to its output, $Y = X + f(X)$,
# where $f$ is any stack of layers. $X$ is used twice, so its gradients add: $dX$ is $dY$ itself,
# plus whatever comes back through $f$. Both the signal and the gradient therefore have a path
# around every block.
#
# Let us see what batch norm and residual paths do. We send random signals through twelve untrained
# layers on the skeleton. After each layer we measure the size of the signal, and how much the
# joints still differ from one another, relative to that size. As a control, we also run the plain
# stack with no graph.

# %%
from minigcn.skeletons.layouts import SBU_PERSON

links = SBU_PERSON.adjacency() + np.eye(15)
means = nn.Fixed((links / links.sum(axis=1, keepdims=True))[None])
start, filters = rng.normal(size=(15, 16, 64)), rng.normal(size=(12, 1, 16, 16)) / 4


def block(W, source, norm=False, residual=False):
    layers = {"conv": nn.GraphConv(source, W, None)}
    if norm:
        layers["norm"] = nn.BatchNorm(np.ones(16), np.zeros(16))
    inner = nn.Sequential(**layers, relu=nn.ReLU())
    return nn.Residual(inner) if residual else inner


figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.2), layout="constrained")
kinds = {
    "plain": (means,),
    "batch norm": (means, True),
    "and residual": (means, True, True),
    "plain, no graph": (nn.Fixed(np.eye(15)[None]),),
}
size, difference = {}, {}
for (name, options), colour, marker in zip(kinds.items(), plots.COLOURS, "os^x", strict=False):
    signals = [start]
    for W in filters:
        signals.append(block(W, *options).forward(signals[-1])[0])
    size[name] = [X.std() for X in signals]
    difference[name] = [X.std(axis=0).mean() / X.std() for X in signals]
    left.semilogy(size[name], marker=marker, ms=4, color=colour, label=name)
    right.plot(difference[name], marker=marker, ms=4, color=colour)
left.set(xlabel="layers", ylabel="size of the signal")
right.set(xlabel="layers", ylabel="relative difference between joints", ylim=(0, 1))
left.legend(frameon=False)
show(figure, "A plain stack fades, graph or not. Batch norm keeps the size, residuals the detail")

assert max(size["plain"][-1], size["plain, no graph"][-1]) < 0.05 < 0.3 < size["batch norm"][-1]
assert difference["plain, no graph"][-1] > 1.5 * difference["plain"][-1]
assert difference["and residual"][-1] > difference["batch norm"][-1] > difference["plain"][-1]

# %% [markdown]
# The two panels show two different troubles. On the left, the plain stack's signal fades away. It
# fades with no graph too, so the graph is not the main cause: the weights are too small. They are
# scaled so that a product with $W$ keeps the signal's size, but each ReLU then sets about half of
# the numbers to zero. Larger starting weights would make up for that, if we got their size just
# right. Batch norm holds the size steady whatever the weights are.
#
# On the right, the joints grow alike. Some of that happens with no graph too, because ReLU makes
# all the numbers positive. The gap between the two plain stacks is the graph's doing, and that is
# the over-smoothing of tutorial 15. Larger weights would not help here, since they scale the
# differences and the size alike. With batch norm and residual paths, the joints stay different.
#
# ## The whole model
#
# The recipe `deep` stacks three blocks. Each mixes the joints within every frame, using learned
# matrices and the self term of tutorial 13, and then mixes the frames at every joint. At the end it
# takes the mean over frames and joints. Here is a small one, trained briefly on synthetic clips. We
# print its second block. The only new name in it is `EveryFrame`, which applies one graph
# convolution to each frame in turn. That convolution has two learned matrices but three sets of
# filters, because the self term has filters of its own.

# %%
train, test = (minigcn.make_interactions(seed=seed, pairs=8) for seed in (0, 1))
small = {"filters": 8, "chunks": 8, "epochs": 25, "views": "none", "jitter": 0}
model = minigcn.ActionModel(recipe="deep", **small).fit(train)

network = model.classifier.network_
print("layers:", *network.layers)
for name, layer in network.layers["block2"].inner.layers.items():
    print(f"  {name:11}{type(layer).__name__:11}", {k: p.shape for k, p in layer.params.items()})
print(f"{model.score(test):.0%} right on new synthetic people, where a guess gets one in eight")
assert model.score(test) > 0.5

# %% [markdown]
# That shows only that the parts train together. The manual has [the full-sized model on real
# recordings](../docs/results.md), beside its controls.
#
# ## Beside ST-GCN and 2s-AGCN
#
# Two models are the usual points of reference for skeletons, and both alternate between joints and
# frames as ours does. *ST-GCN* (Yan, Xiong and Lin, 2018) is the spatial-temporal graph
# convolutional network. *2s-AGCN* (Shi, Zhang, Cheng and Lu, 2019) is the two-stream adaptive one.
# All of them compute $\sum_k A_k X W_k$, and they differ mainly in where $A_k$ comes from. In the
# table, $B_k$ is a fixed part of the skeleton, such as the bones that point towards the body's
# centre. The sizes of those two models are the ones in their published code.
#
# | Model | Its $A_k$ | Time | Blocks | Channels |
# | --- | --- | --- | --- | --- |
# | ST-GCN | $B_k \odot M_k$, with $M_k$ learned | convolves 9 frames | 10 | 64 to 256 |
# | 2s-AGCN | $B_k$ + a free matrix + attention | convolves 9 frames | 10 | 64 to 256 |
# | the paper | a constraint of $\hat A_k$ | chunks | not on its poster | not on its poster |
# | our `deep` | `rows` of $\hat A_k$, and a self term | convolves 3 frames | 3 | 32 |
#
# So ST-GCN can reweight a bone, but can never create an edge. 2s-AGCN can create edges, and is the
# only one whose graph changes with each sample. The last two do not need the bones at all.
#
# You have derived the gradient of every entry in the second column: the *mask* $M_k$, which scales
# each bone, was an exercise of tutorial 4, the free matrix was that tutorial's subject, and
# attention was tutorial 16. The "two streams" of 2s-AGCN are two copies of the network, of which
# one reads the joints' positions and the other the bones' vectors.
#
# Those two models are far larger than ours, and are made for tens of thousands of clips and a GPU.
# Ours is made to train on a few hundred clips on one processor core. We have not run them here, so
# the table compares designs, and not accuracies.
#
# ## What to take away
#
# - A convolution over time is a graph convolution on the frames. Its backward pass runs the filters
#   the other way.
# - Batch norm's gradient is the direct one, less the parts that would only shift or stretch a
#   channel.
# - A residual path carries the signal and the gradient around a block.
# - ST-GCN reweights the skeleton, 2s-AGCN adds to it, and the paper replaces it.
#
# Try the [exercises](exercises/exercise_17_time_and_depth.py). Then go on to [18. Your own
# graph](18_your_own_graph.py), which leaves skeletons for graphs of any size.
