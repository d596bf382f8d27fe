# %% [markdown]
# # 16. Attention: a graph for each sample
#
# The paper learns one graph, and uses it for every sample. But the right graph may differ from one
# sample to the next. In a kick, a foot should listen to the other person's body, and in a
# handshake, a hand to a hand. *Attention* computes a new graph from each sample's own features. It
# is the layer at the heart of the *transformer*, the kind of network behind large language models.
# You already know every part of its backward pass, from tutorials 3, 4 and 5.
#
# **You will learn**
#
# - how *queries* and *keys* make a graph out of a signal;
# - how to derive attention's backward pass, and check it;
# - what it can do that no single learned graph can.
#
# ## A task that no single graph can solve
#
# Each synthetic sample has eight nodes. Each node has a *tag*, which is a random vector that serves
# as its name, and one of three colours. It also carries a *request*, which is a copy of some other
# node's tag. A node's label is the colour of the node that it asks for. The tags, colours and
# requests are drawn afresh for every sample.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show
from scipy.special import softmax

import minigcn
from minigcn import nn, plots
from minigcn.training import fit

n, classes, tag_size = 8, 3, 6
s = 2 * tag_size + classes


def make_samples(count, rng):
    """X (n, s, count), one-hot labels (n, classes, count), and whom each node asks for."""
    tags = rng.normal(size=(count, n, tag_size))
    tags *= tag_size**0.5 / np.linalg.norm(tags, axis=2, keepdims=True)  # all of one length
    colours = np.eye(classes)[rng.integers(classes, size=(count, n))]
    asked = (np.arange(n) + rng.integers(1, n, size=(count, n))) % n  # never itself
    sample = np.arange(count)[:, None]
    X = np.concatenate([tags, tags[sample, asked], colours], axis=2)
    return np.moveaxis(X, 0, -1), np.moveaxis(colours[sample, asked], 0, -1), asked


rng = np.random.default_rng(0)
X, T, _ = make_samples(300, rng)
X_test, T_test, asked = make_samples(500, rng)

# %% [markdown]
# ## The forward pass
#
# From its features, each node makes three vectors with three learned matrices. Its *query* says
# what it is looking for, its *key* says what it has to offer, and its *value* is the message that
# it sends. For one sample, with a row for each node,
#
# $$
# Q = X W_Q , \qquad K = X W_K , \qquad V = X W_V .
# $$
#
# In this tutorial $K$ stands for the keys, as it does everywhere in writing on attention, and not
# for a number of matrices.
#
# Node $i$ should listen to node $j$ if $i$'s query points the same way as $j$'s key, so we score
# that pair by their dot product. A softmax along each row then turns the scores into the weights of
# a mean:
#
# $$
# \hat A = \frac{Q K^\top}{\sqrt{d}} , \qquad
# A_{ij} = \frac{\exp \hat A_{ij}}{\sum_q \exp \hat A_{iq}} , \qquad
# Y = A V .
# $$
#
# Here $d$ is the number of entries in a query or a key, so each dot product is a sum of $d$ terms.
# At the start those have random signs and partly cancel, and their sum has a size of about
# $\sqrt{d}$. So dividing by that keeps the softmax from starting out so sharp that it has no
# gradient.
#
# Compare this with the paper's layer. $Y = A X W_V$ is the same graph convolution, and the softmax
# is the constraint of tutorial 5, along rows. The only new thing is that **$\hat A$ is computed
# from the sample, where the paper stores it as a weight**.
#
# ## The backward pass
#
# We go back through the steps in reverse order. The rule for a product, from tutorial 3, says to
# put the output's gradient in a factor's place and to transpose the other factor. For $Y = A V$ it
# gives
#
# $$
# dA = dY \, V^\top , \qquad dV = A^\top dY .
# $$
#
# The softmax is tutorial 5's, with rows in place of columns. An edge grows if it helps more than
# its row's weighted average:
#
# $$
# d\hat A_{ij} = A_{ij} \Big( dA_{ij} - \sum_q A_{iq} \, dA_{iq} \Big) .
# $$
#
# In the paper's model we would stop here, and hand $d\hat A$ to the optimiser. Now $\hat A$ is
# itself a product, so we use the rule again. It gives the gradient of $K^\top$, which we transpose:
#
# $$
# dQ = \frac{d\hat A \; K}{\sqrt{d}} , \qquad dK = \frac{d\hat A^\top Q}{\sqrt{d}} .
# $$
#
# Last come the three products with $X$. Each weight matrix gets a gradient such as
# $dW_Q = X^\top dQ$, summed over the batch. And $X$ was used three times, so its three gradients
# add:
#
# $$
# dX = dQ \, W_Q^\top + dK \, W_K^\top + dV \, W_V^\top .
# $$
#
# Each sample now has its own matrix, so tutorial 2's trick of one wide product no longer works.
# Inside the layer we move the batch to the first axis, where NumPy's `@` multiplies sample by
# sample.


# %%
class Attention:
    roles = {"W_Q": "operator", "W_K": "operator"}  # these two make the graph

    def __init__(self, s, d, filters, rng):
        widths = {"W_Q": d, "W_K": d, "W_V": filters}
        self.params = {name: rng.normal(size=(s, width)) / s for name, width in widths.items()}

    def forward(self, X):
        X = np.moveaxis(X, -1, 0)  # (batch, n, s)
        Q, K, V = (X @ self.params[name] for name in ("W_Q", "W_K", "W_V"))
        A = softmax(Q @ K.mT / Q.shape[-1] ** 0.5, axis=-1)  # (batch, n, n)
        return np.moveaxis(A @ V, 0, -1), (X, Q, K, V, A)

    def backward(self, dY, cache):
        X, Q, K, V, A = cache
        dY = np.moveaxis(dY, -1, 0)
        dA, dV = dY @ V.mT, A.mT @ dY
        dA_hat = A * (dA - (A * dA).sum(axis=-1, keepdims=True))
        dQ, dK = dA_hat @ K / Q.shape[-1] ** 0.5, dA_hat.mT @ Q / Q.shape[-1] ** 0.5

        outputs = {"W_Q": dQ, "W_K": dK, "W_V": dV}
        dX = sum(dZ @ self.params[name].T for name, dZ in outputs.items())
        grads = {name: (X.mT @ dZ).sum(axis=0) for name, dZ in outputs.items()}
        return np.moveaxis(dX, 0, -1), grads


# %% [markdown]
# ## Check it
#
# We check the gradients on sizes that all differ. We also check the claim above: given one sample's
# $\hat A$, the library's convolution with the constraint `rows` computes the same output.
#
# Attention has no weight that belongs to a particular node. So unlike the paper's model, it has the
# permutation equivariance of tutorial 14: shuffling the nodes only shuffles the output.

# %%
layer, x = Attention(s=4, d=2, filters=3, rng=rng), 3 * rng.normal(size=(5, 4, 6))
report = minigcn.check_gradients(layer, x)
print(report)
assert report.ok

Y, (_, Q, K, _, _) = layer.forward(x)
graph = nn.Learned((Q @ K.mT / 2**0.5)[:1], minigcn.make_constraint("rows"))
convolution = nn.GraphConv(graph, layer.params["W_V"][None], None)
assert np.allclose(convolution.forward(x[:, :, :1])[0], Y[:, :, :1])

order = rng.permutation(5)
assert np.allclose(layer.forward(x[order])[0], Y[order])

# %% [markdown]
# ## Train it, beside its controls
#
# Each node's three outputs are its class scores. The controls are attention whose queries and keys
# stay frozen at their random start, one learned graph for all the samples, and no graph.
#
# Our class has `params`, `forward` and `backward`, and that is all that `fit` needs in order to
# train it. Its `roles` tell `fit` which parameters make the graph. Those move at a learning rate of
# their own, `operator_rate`, so setting that to 0 freezes them.


# %%
def one_graph(source, rng):
    return nn.GraphConv(source, rng.normal(size=(1, s, classes)) / s, None)


def learned(rng):
    return nn.Learned(0.1 * rng.normal(size=(1, n, n)), minigcn.make_constraint("rows"))


arms = {  # how to make the layer, and any settings of its own
    "attention": (lambda rng: Attention(s, tag_size, classes, rng), {}),
    "frozen attention": (lambda rng: Attention(s, tag_size, classes, rng), {"operator_rate": 0}),
    "one learned graph": (lambda rng: one_graph(learned(rng), rng), {}),
    "no graph": (lambda rng: one_graph(nn.Fixed(np.eye(n)[None]), rng), {}),
}

trained, accuracy = {}, {}
for name, (make, settings) in arms.items():
    trained[name] = [make(np.random.default_rng(seed)) for seed in range(3)]
    for layer in trained[name]:
        fit(layer, [(X, T)], nn.SoftmaxCrossEntropy, epochs=120, rate=0.05, **settings)
    guesses = [layer.forward(X_test)[0].argmax(axis=1) for layer in trained[name]]
    accuracy[name] = [np.mean(guess == T_test.argmax(axis=1)) for guess in guesses]
    print(f"{name:18}", *(f"{score:6.1%}" for score in accuracy[name]))

assert min(accuracy["attention"]) > 0.95
assert max(max(accuracy[name]) for name in list(arms)[1:]) < 0.6

# %% [markdown]
# Each column is one seed. A blind guess gets a third of the nodes right. A single graph does
# somewhat better, because it can find the sample's commonest colour, which is the best guess for a
# node that cannot follow its request. No tuning would take it further, since the node to listen to
# changes with every sample.
#
# Here are the graphs that attention makes for three test samples.

# %%
*_, A = trained["attention"][0].forward(X_test)[1]

figure, axes = plt.subplots(1, 3, figsize=(9, 3.1), sharey=True, layout="compressed")
for sample, ax in enumerate(axes):
    title = f"test sample {sample}"
    image = plots.matrix(ax, A[sample], title, numbers=False, limits=(0, 1), xlabel="from node j")
    ax.plot(asked[sample], range(n), "o", ms=14, mfc="none", mec=plots.COLOURS[1], mew=1.5)
axes[0].set_ylabel("to node i")
figure.colorbar(image, ax=axes, shrink=0.8, label="weight")
show(figure, "Three different graphs, each dark at the ringed node that a row asked for")

followed = np.mean(A.argmax(axis=2) == asked)
print(f"{followed:.1%} of the nodes listen most to the node that they asked for")
assert followed > 0.95

# %% [markdown]
# The rings mark the requests. The same weights made all three graphs, and we never told the layer
# which features were tags and which were requests.
#
# We built this task for attention, so it shows what attention *can* do, and not that it is always
# better. Attention builds an $n \times n$ matrix for every sample, which costs time and memory. And
# it knows nodes only by their features, so it has to work out which joint is the left hand, where a
# stored graph simply knows. The two can be added together, and the next tutorial meets a model that
# does so.
#
# Two variations have names that you will meet. *Multi-head* attention runs several such layers side
# by side, each with its own graph, just as the paper uses several $A_k$. A *graph attention
# network*, or GAT, differs from our layer in two ways. Each node attends only to itself and its
# neighbours in a given graph, which is one of the exercises. And it has no queries or keys: its
# score for a pair is a number from the receiver *plus* a number from the sender, where ours is a
# product. So all the nodes rank their senders in the same order, and a GAT layer could not follow
# the requests of this tutorial.
#
# ## What to take away
#
# - Attention is a graph convolution whose $\hat A$ is computed from each sample, as queries times
#   keys.
# - Its backward pass is the rule for a product, the softmax of tutorial 5, and the rule for a
#   product again.
# - Use it when the right graph changes from sample to sample.
#
# Try the [exercises](exercises/exercise_16_attention.py), then go on to [17. Time and
# depth](17_time_and_depth.py).
