# %% [markdown]
# # 18. Your own graph
#
# Suppose that you have a list of who cites whom, or who pays whom, and labels for a few of the
# nodes. A real graph of that kind may have a million nodes, and its $n \times n$ matrix would have
# a million million entries, nearly all of them zero. This tutorial goes from the list to a label
# for every node, and never builds that matrix. It needs tutorials 14 and 16.
#
# **You will learn**
#
# - how to get a graph from a file or from NetworkX, and what to check when you have;
# - the three operations that layers on edges are made of, and the backward pass of each;
# - how to build two well-known layers from them, *GraphSAGE* and *GAT*;
# - when a graph helps to label its nodes, when it does harm, and how to let the data decide.
#
# ## From a file to a graph
#
# An *edge list* is a table with one row for each edge. A second table may give each node's features
# and label. Here are two such files for five made-up people, of whom only two have a label.

# %%
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from course import show

import minigcn
from minigcn import Graph, graphs, nn, plots
from minigcn.training import fit

EDGES = """source,target
Ada,Ben
Ada,Cy
Ben,Cy
Cy,Dee
Ben,Ada
"""
NODES = """name,age,visits,label
Ada,31,4,chess
Ben,25,0,
Cy,47,2,
Dee,52,9,go
Eve,38,1,
"""
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "edges.csv").write_text(EDGES)
    Path(folder, "nodes.csv").write_text(NODES)
    (people,), labels = minigcn.read_graphs(folder)  # a list of one graph, and the labels

print(people, people.names, labels, sep="\n")
print("senders  ", people.senders)
print("receivers", people.receivers)
assert len(people.edges) == 4 and people.degrees.tolist() == [2, 2, 3, 1, 0]

# %% [markdown]
# A `Graph` holds the features `X`, with a row for each node, and two arrays of node numbers.
# Message $e$ goes from node `senders[e]` to node `receivers[e]`. Always print a graph that you have
# read, and check three things.
#
# 1. **The direction.** Edges go both ways unless you say `directed=True`, so our four edges carry
#    eight messages. The file names Ada and Ben twice, and that is one edge.
# 2. **The lonely nodes.** Eve is in no edge, and only the second file knows of her. A layer must
#    cope with a node that receives nothing.
# 3. **The order.** Row $i$ of `X` belongs to `names[i]`. Labels that you bring from elsewhere must
#    be in that order too, and nothing can warn you if they are not.
#
# A graph from NetworkX takes one line. Its nodes keep NetworkX's order, which is the order in which
# they were added and need not be sorted. So look the labels up by name.

# %%
G = nx.Graph([(2, 0), (0, 1)])
nx.set_node_attributes(G, {0: "chess", 1: "chess", 2: "go"}, "game")

small = Graph.from_networkx(G)
print(small.names, [G.nodes[name]["game"] for name in small.names])
assert small.names == [2, 0, 1]

# %% [markdown]
# ## Gather and sum
#
# Tutorial 14 passed messages in two moves. To *gather* is to copy a node's row for each message
# that it sends. To *sum by segment* is to add up the messages that have the same receiver, and
# those messages are that receiver's *segment*. With $s_e$ and $r_e$ for the sender and the receiver
# of message $e$,
#
# $$
# M_e = X_{s_e} , \qquad Y_i = \sum_{e : \, r_e = i} M_e .
# $$
#
# Their backward passes follow from two rules of tutorial 3. Every term of a sum gets the sum's
# gradient. And where a value was copied, the gradients of its copies add. So
#
# $$
# dM_e = dY_{r_e} , \qquad dX_j = \sum_{e : \, s_e = j} dM_e .
# $$
#
# Look at what those are. The backward pass of the sum is a gather, and the backward pass of the
# gather is a sum. So two small functions serve in both directions.


# %%
def gather(X, index):
    """(n, …) to (messages, …)."""
    return X[index]


def segment_sum(M, index, n):
    """(messages, …) to (n, …). A node with no messages gets zeros."""
    Y = np.zeros((n, *M.shape[1:]))
    np.add.at(Y, index, M)
    return Y


rng = np.random.default_rng(0)
pairs = [(0, 1), (0, 2), (1, 2), (3, 2), (2, 4), (4, 0)]
tiny = Graph(rng.normal(size=(5, 4)), pairs, directed=True)  # directed, so that direction matters
s, r, dY = tiny.senders, tiny.receivers, rng.normal(size=(5, 4))

dX = segment_sum(gather(dY, r), s, 5)
assert minigcn.check_gradients(
    lambda X: (dY * segment_sum(gather(X, s), r, 5)).sum(), tiny.X, gradient=lambda _: dX
).ok

A = tiny.matrix()  # a sparse matrix, which stores only its non-zero entries
assert np.allclose(A @ tiny.X, segment_sum(gather(tiny.X, s), r, 5))
assert np.allclose(A.T @ dY, dX)

# %% [markdown]
# The last lines show that this is still $Y = A X$ and $dX = A^\top dY$. A *sparse matrix* does the
# gather and the sum in one product, without storing the messages in between, and that is what the
# library uses. Either way, the work grows with the number of edges, and not with $n^2$.
#
# ## GraphSAGE
#
# The GCN of tutorial 14 treats a node as one more of its own neighbours, and mixes them all
# together. *GraphSAGE* (Hamilton, Ying and Leskovec, 2017) keeps the two apart. It has one matrix
# of filters for the node itself, and another for the mean of its $d_i$ neighbours:
#
# $$
# N_i = \frac{1}{d_i} \sum_{e : \, r_e = i} X_{s_e} , \qquad Y = X W_\text{self} + N W .
# $$
#
# That is the self term of tutorial 13. For the backward pass, the rule for a product gives
# $dW_\text{self} = X^\top dY$, $dW = N^\top dY$ and $dN = dY \, W^\top$. We divide $dN$ by the
# *receivers'* degrees, just as the forward pass did, and send it back along the edges. $X$ was used
# twice, so it also gets $dY \, W_\text{self}^\top$.
#
# The layer's input is now a whole `Graph`. Its `backward` returns the gradient of the graph's `X`,
# since the edges are not learned.


# %%
class Sage:
    reads_graph = True  # this asks the library for the graph, and not for its features alone

    def __init__(self, W_self, W):
        self.params = {"W_self": W_self, "W": W}

    def forward(self, graph):
        X, s, r = graph.X, graph.senders, graph.receivers
        d = np.maximum(graph.degrees, 1)[:, None]  # a lonely node's mean is 0 / 1
        N = segment_sum(gather(X, s), r, len(X)) / d
        return X @ self.params["W_self"] + N @ self.params["W"], (X, N, s, r, d)

    def backward(self, dY, cache):
        X, N, s, r, d = cache
        dN = dY @ self.params["W"].T
        dX = dY @ self.params["W_self"].T + segment_sum(gather(dN / d, r), s, len(X))
        return dX, {"W_self": X.T @ dY, "W": N.T @ dY}


W_self, W = rng.normal(size=(2, 4, 3))
assert minigcn.check_gradients(Sage(W_self, W), tiny).ok

library = graphs.SAGEConv(W_self, W, np.zeros(3))  # it also has a bias
assert np.allclose(Sage(W_self, W).forward(tiny)[0], library.forward(tiny)[0])

# %% [markdown]
# The first half of the name stands for "sample". On a huge graph, its authors take the mean of only
# a few neighbours, drawn at random in each step. We use them all.
#
# ## GAT
#
# A mean trusts all the neighbours equally. A *graph attention network*, or GAT (Veličković and
# others, 2018), learns how much to trust each. It first gives every node an edge to itself, and
# filters the features, $H = X W$. Two learned vectors, $a_s$ and $a_r$, then turn the two ends of
# each message into a score:
#
# $$
# z_e = H_{s_e} \cdot a_s + H_{r_e} \cdot a_r , \qquad
# u_e = c_e \, z_e , \qquad
# c_e = \begin{cases} 1 & \text{if } z_e > 0 \\ 0.2 & \text{otherwise.} \end{cases}
# $$
#
# The step from $z$ to $u$ is a *leaky ReLU*, which shrinks negative numbers where ReLU would erase
# them. Now comes our third operation, a *softmax by segment*. It makes the scores of each
# receiver's messages into weights that sum to 1, and we use those for a weighted mean:
#
# $$
# p_e = \frac{\exp u_e}{\sum_{f : \, r_f = r_e} \exp u_f} , \qquad
# Y_i = \sum_{e : \, r_e = i} p_e \, H_{s_e} .
# $$
#
# We go back through these steps in reverse order.
#
# 1. Message $e$ gets its receiver's gradient, $dY_{r_e}$. The message is a product, so its weight
#    gets $dp_e = dY_{r_e} \cdot H_{s_e}$, and its sender's row of $H$ gets $p_e \, dY_{r_e}$.
# 2. The softmax is that of tutorial 16, with a segment in place of a row:
#    $du_e = p_e \, (dp_e - \sum_f p_f \, dp_f)$, where $f$ runs over the segment of $e$.
# 3. The leaky ReLU gives $dz_e = c_e \, du_e$.
# 4. The score gathered the number $t_j = H_j \cdot a_s$ from its sender, so $dt$ is the sum of $dz$
#    by sender. Then $da_s = H^\top dt$, and row $j$ of $H$ gets $dt_j \, a_s$. The same holds for
#    the receivers and $a_r$.
# 5. $H$ was used three times, so its three gradients add. Last, $dW = X^\top dH$ and
#    $dX = dH \, W^\top$.


# %%
def segment_softmax(u, index, n):
    largest = np.full(n, -np.inf)
    np.maximum.at(largest, index, u)
    exp = np.exp(u - gather(largest, index))  # so that nothing overflows
    return exp / gather(segment_sum(exp, index, n), index)


class Gat:
    reads_graph = True

    def __init__(self, W, a_s, a_r):
        self.params = {"W": W, "a_s": a_s, "a_r": a_r}

    def forward(self, graph):
        graph, (W, a_s, a_r) = graph.with_loops(), self.params.values()
        H, s, r = graph.X @ W, graph.senders, graph.receivers
        z = gather(H @ a_s, s) + gather(H @ a_r, r)
        c = np.where(z > 0, 1, 0.2)
        p = segment_softmax(c * z, r, len(H))
        return segment_sum(p[:, None] * gather(H, s), r, len(H)), (graph.X, H, s, r, c, p)

    def backward(self, dY, cache):
        (X, H, s, r, c, p), n, grads = cache, len(dY), {}
        dp = (gather(dY, r) * gather(H, s)).sum(axis=1)  # step 1
        dH = segment_sum(p[:, None] * gather(dY, r), s, n)
        dz = c * p * (dp - gather(segment_sum(p * dp, r, n), r))  # steps 2 and 3
        for name, end in ("a_s", s), ("a_r", r):  # step 4
            dt = segment_sum(dz, end, n)
            grads[name] = H.T @ dt
            dH += np.outer(dt, self.params[name])
        return dH @ self.params["W"].T, grads | {"W": X.T @ dH}  # step 5


a_s, a_r = rng.normal(size=(2, 3))
report = minigcn.check_gradients(Gat(W, a_s, a_r), tiny)
print(report)
assert report.ok

library = graphs.GATConv(W, a_s[None], a_r[None], np.zeros(3))  # one head, and a bias
assert np.allclose(Gat(W, a_s, a_r).forward(tiny)[0], library.forward(tiny)[0])

# %% [markdown]
# This is weaker than the attention of tutorial 16. The receiver adds the same number to the scores
# of all its messages, and neither the leaky ReLU nor the softmax changes their order. So every
# receiver ranks the senders in the same way. A GAT can learn which *kind of node* is worth
# listening to, but not "listen to those who are like me". Here are its weights when all five nodes
# are linked. Each row is a receiver, and each has its largest weight in the same column.

# %%
complete = Graph(tiny.X, list(nx.complete_graph(5).edges))
weights = Gat(W, a_s / 3, a_r).forward(complete)[1][-1].reshape(5, 5)
print(weights.round(2))
assert (weights.argsort(axis=1) == weights[0].argsort()).all()

# %% [markdown]
# ## Label the nodes
#
# We make a synthetic graph of 600 nodes in three classes. Each node's eight features are a faint
# sign of its class, under a lot of noise. Each node also picks three others to link to. With
# probability $h$ it picks from its own class, and otherwise from another class. So $h$ is the
# graph's *homophily*, and at $h = 1/3$ the edges say nothing about the classes.

# %%
n, classes = 600, 3
y = np.arange(n) % classes
train, validation, test = np.split(np.arange(n), [60, 150])


def make_graph(h, seed):
    rng = np.random.default_rng(seed)
    X = 1.3 * np.eye(classes, 8)[y] + rng.normal(size=(n, 8))
    source = np.repeat(np.arange(n), 3)
    shift = np.where(rng.random(3 * n) < h, 0, rng.integers(1, classes, 3 * n))
    target = classes * rng.integers(n // classes, size=3 * n) + (y[source] + shift) % classes
    return Graph(X, np.stack([source, target], axis=1)[source != target])


# %% [markdown]
# We know the labels of 60 nodes for training, and of 90 more for validation. The other 450 are the
# test. All 600 nodes take part in the forward pass, and it is only their *labels* that are kept
# apart.
#
# The network has two layers, and three parts of the library hold it together. `Stack` runs layers
# in turn, and hands the graph to each one that asks for it. `AtRows` takes a graph and a list of
# nodes, and gathers those nodes' scores for the loss. `Dropout` fights overfitting: in each step of
# training, it sets a random half of the hidden features to zero and doubles the rest, so that the
# network cannot lean on any one of them. It is a product with a fixed mask, so its backward pass is
# the same product.
#
# We use the library's layers from here on, since they are faster than ours. The control with no
# graph is the same network with plain products, `Linear`, as its layers.


# %%
def new_layer(kind, inputs, outputs, rng):
    W, other = rng.normal(size=(2, inputs, outputs)) / inputs**0.5
    b, a = np.zeros(outputs), 0.1 * rng.normal(size=(2, 1, outputs))
    return {
        "no graph": graphs.Linear(W, b),
        "GCN": graphs.GCNConv(W, b),
        "GraphSAGE": graphs.SAGEConv(other, W, b),
        "GAT": graphs.GATConv(W, a[0], a[1], b),
    }[kind]


def trained(kind, graph, seed):
    rng = np.random.default_rng(seed)
    body = graphs.Stack(
        first=new_layer(kind, 8, 16, rng),
        relu=nn.ReLU(),
        dropout=nn.Dropout(0.5),
        second=new_layer(kind, 16, classes, rng),
    )
    learn, check = ([((graph, rows), np.eye(classes)[y[rows]].T)] for rows in (train, validation))
    settings = {"epochs": 80, "rate": 0.03, "weight_decay": 0.01, "patience": 15, "seed": seed}
    fit(graphs.AtRows(body), learn, nn.SoftmaxCrossEntropy, validation=check, **settings)
    return body


def accuracy(body, graph):
    return np.mean(body.forward(graph)[0].argmax(axis=1)[test] == y[test])


# %% [markdown]
# Weight decay and early stopping are explained in [When a constraint
# pays](08_when_a_constraint_pays.py#one-loop-for-every-task). The only new setting is `patience`,
# which ends a run after 15 epochs with no better validation loss. We try every layer on graphs of
# five homophilies, with three graphs of each.

# %%
levels, kinds = (0, 1 / 3, 0.55, 0.75, 0.95), ("no graph", "GCN", "GraphSAGE", "GAT")
made = [[make_graph(h, seed) for seed in range(3)] for h in levels]

figure, ax = plt.subplots(figsize=(6.5, 3.6), layout="constrained")
mean = {}
print("homophily ", *(f"{h:5.2f}" for h in levels))
for kind, colour, mark in zip(kinds, ("0.55", *plots.COLOURS), "xos^", strict=False):
    runs = [[accuracy(trained(kind, g, seed), g) for seed, g in enumerate(row)] for row in made]
    runs = 100 * np.array(runs)
    mean[kind] = runs.mean(axis=1)
    print(f"{kind:10}", *(f"{value:4.0f}%" for value in mean[kind]))
    ax.plot(levels, mean[kind], marker=mark, ms=5, color=colour, label=kind)
    ax.fill_between(levels, runs.min(axis=1), runs.max(axis=1), color=colour, alpha=0.15, lw=0)
ax.set(xlabel="homophily h", ylabel="test accuracy (%): mean and range")
ax.legend(frameon=False)
show(figure, "All three layers gain from high homophily. Only GraphSAGE survives useless edges")

assert all(mean[kind][-1] > mean["no graph"][-1] + 20 for kind in kinds[1:])
assert max(mean["GCN"][1], mean["GAT"][1]) < min(mean["no graph"][1], mean["GraphSAGE"][1]) - 5
assert mean["GraphSAGE"][0] > mean["no graph"][0] + 5

# %% [markdown]
# On the right, neighbours share their class. A mean over them cancels much of the noise, and all
# three layers are far ahead of the control.
#
# At $h = 1/3$ the edges are useless, and GCN and GAT do *worse than no graph*. They mix a node's
# own features with those of strangers, and cannot get them back. GraphSAGE can turn $W$ down and
# keep $W_\text{self}$, so it loses little. At $h = 0$ it even gains, because a neighbour who is
# never of your class tells you something too. So on a graph of your own, always run the control
# with no graph.
#
# None of these networks has a weight that belongs to a particular node. So a trained one can label
# a graph that it has never seen, which is called *inductive* learning. The karate club's network
# could not do that, because its features were the members' identities.

# %%
old, new = make_graph(0.75, seed=0), make_graph(0.75, seed=10)
body = trained("GraphSAGE", old, seed=0)
print(f"{accuracy(body, old):.0%} on its own graph, and {accuracy(body, new):.0%} on a new one")
assert accuracy(body, new) > accuracy(body, old) - 0.08

# %% [markdown]
# ## Let the data choose the graph
#
# On a graph of your own you do not know $h$, since most of the labels are missing. But you can
# treat the graph as one more setting, and let the validation nodes choose it. `NodeClassifier`
# builds and trains networks like ours, and unless you name a `conv`, it tries four graphs:
#
# - the *given* edges;
# - the *neighbours* by features, which join each node to the ten that are most like it;
# - *both* of those together;
# - *neither*, which is our control.
#
# It also scales the features, which matters when one is an age and another a count. Here it is on
# good edges and on useless ones, beside a GCN that trusts whatever it is given.

# %%
for h in (0.95, 1 / 3):
    graph = make_graph(h, seed=0)
    trusting = minigcn.NodeClassifier("gcn").fit(graph, y, train, validation)
    with warnings.catch_warnings(action="ignore"):  # it also gives `choice_` as a warning
        model = minigcn.NodeClassifier().fit(graph, y, train, validation)
    chosen, given = model.score(graph, y, test), trusting.score(graph, y, test)
    print(f"h = {h:.2f}, validation:", *(f"{x} {score:.0%} " for x, score in model.scores_.items()))
    print(f"  it chose {model.edges_!r}, with {chosen:.0%} on the test. The GCN has {given:.0%}")
    assert (model.edges_ == "given") == (h > 0.9) and chosen >= given

# %% [markdown]
# It keeps the good edges, and throws the useless ones away. Two cautions go with any such choice.
# First, 90 validation nodes measure an accuracy only to within about five points, and the more
# graphs we try, the likelier one is to win by luck. So the two graphs that the library has made up
# must lead by more than the *standard error* of their lead, which is how much that lead would vary
# from one validation set to another. Second, the winner's validation score is flattered by having
# won. Report the score of the test nodes, which had no say.
#
# Why should neighbours by features ever help, when the network has the features already? Because
# they bring in the *unlabelled* nodes. With few labels and many features, most of a new node's
# words were never seen in training, but it shares them with other nodes whose words were.
#
# ## On a real graph
#
# *Cora* is a real graph of 2,708 scientific papers, joined by their citations. A paper's features
# say which words it uses, and its label is one of seven subjects. Only 140 labels are given for
# training. Once you have [the file](../data/README.md), run these lines in a new cell.
# `smooth=False` asks for the plain two layers, without the library's extras for graphs of high
# homophily.
#
# ```python
# (cora,), y = minigcn.read_graphs("cora.npz")
# train, validation, test = (cora.masks[name] for name in ("train", "validation", "test"))
# for conv in ("none", "gcn", "sage", "gat"):
#     model = minigcn.NodeClassifier(conv, smooth=False).fit(cora, y, train, validation)
#     print(f"{conv:5} {model.score(cora, y, test):.1%}")
# ```
#
# Papers mostly cite their own subject, so Cora lies on the right of our figure. Expect all three
# layers to be near 80%, and some twenty points ahead of the control. If you then take its edges
# away, with `Graph(cora.X, [])`, `NodeClassifier()` turns to the neighbours by features, and wins
# back about half of those points.
#
# ## What to take away
#
# - A graph is its features, its senders and its receivers. Check its direction, its lonely nodes
#   and the order of its labels.
# - Gathering and summing by segment are each other's backward pass. With a softmax by segment, they
#   make every layer in this tutorial.
# - GraphSAGE keeps a node apart from its neighbours. GAT weighs the neighbours, but every node
#   ranks them alike.
# - A graph can do harm. Let the validation nodes choose between it, another graph and none.
#
# Try the [exercises](exercises/exercise_18_your_own_graph.py), then go on to [19.
# Molecules](19_molecules.py).
