# %% [markdown]
# # 19. Molecules
#
# A molecule is a graph: its atoms are the nodes, and its bonds are the edges. To predict whether it
# is toxic, a network must give one answer for the *whole graph*, and it must do so for graphs of
# every size and shape. This tutorial builds such a network, and then finds out exactly which graphs
# it can tell apart. It needs tutorials 14 and 18.
#
# **You will learn**
#
# - how to put graphs of different sizes into one batch;
# - when to add up a graph's nodes, and when to take their mean;
# - how the *Weisfeiler-Lehman test* sets a limit for all message passing, and how the layer called
#   *GIN* reaches it;
# - two real molecules that no such network can tell apart, and what to do about it.
#
# ## Some synthetic molecules
#
# Ours are made of carbon, nitrogen and oxygen, and leave the hydrogen out, as chemists' drawings
# do. Each grows as a tree, by joining every new atom to an earlier one that has fewer than four
# bonds. They obey no other law of chemistry. A node's features say which element it is: a 1 in that
# element's place, and 0 in the other two.

# %%
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from course import show

import minigcn
from minigcn import Graph, graphs, nn, plots
from minigcn.training import fit

rng = np.random.default_rng(0)
CARBON, OXYGEN = 0, 2


def make_molecule(size):
    bonds, degrees = [], np.zeros(size)
    for atom in range(1, size):
        partner = rng.choice(np.flatnonzero(degrees[:atom] < 4))
        bonds.append((partner, atom))
        degrees[[partner, atom]] += 1
    return Graph(np.eye(3)[rng.choice(3, size, p=(0.5, 0.15, 0.35))], bonds)


def draw(ax, graph, colours, names, title):
    G = nx.Graph(graph.edges.tolist())
    style = {"node_size": 230, "font_size": 9, "edge_color": "0.6", "edgecolors": "0.4"}
    style |= {"nodelist": range(graph.n), "labels": dict(enumerate(names))}
    nx.draw(G, nx.kamada_kawai_layout(G), ax, node_color=colours, **style)
    ax.set_title(title, fontsize=11)
    ax.margins(0.12)


# %% [markdown]
# ## A batch is one large graph
#
# Until now a batch was one more axis of an array. That needs every sample to have the same nodes.
# For molecules there is a neater way: lay them side by side, and call the result one graph. We
# stack their features, and renumber each molecule's nodes to come after those of the molecules
# before it. This is called their *disjoint union*.
#
# No edge joins two molecules, so no message passes between them, and every layer of tutorial 18
# works as it is. All that we must add is the array `graph_of`, which says which molecule each node
# came from.

# %%
three = [make_molecule(size) for size in (4, 7, 5)]
batch = Graph.batch(three)
print(batch, "\ngraph_of", batch.graph_of)

figure, axes = plt.subplots(1, 4, figsize=(9.5, 2.7), layout="constrained")
for number, (ax, molecule) in enumerate(zip(axes, three, strict=False)):
    kinds = molecule.X.argmax(axis=1)
    colours = np.array(["0.85", "lightskyblue", "salmon"])[kinds]
    draw(ax, molecule, colours, np.array(list("CNO"))[kinds], f"molecule {number}")
plots.matrix(axes[3], batch.matrix().toarray(), "the batch's matrix", numbers=False)
for border in (3.5, 10.5):
    axes[3].axhline(border, color="0.6", lw=0.7)
    axes[3].axvline(border, color="0.6", lw=0.7)
show(figure, "Three molecules, and their batch, whose matrix has one block for each")

layer = graphs.GCNConv(rng.normal(size=(3, 2)), np.zeros(2))
assert np.allclose(layer.forward(batch)[0], np.vstack([layer.forward(one)[0] for one in three]))

# %% [markdown]
# ## Sum or mean?
#
# After the last layer there is a row $H_i$ for each node, and we need one row for each molecule.
# That step is called *pooling*, and it must ignore the order of the nodes. The usual choices are
# the sum and the mean. With $n_g$ for the size of molecule $g$,
#
# $$
# P_g = \sum_{i \text{ in } g} H_i \qquad \text{or} \qquad
# P_g = \frac{1}{n_g} \sum_{i \text{ in } g} H_i .
# $$
#
# This is a sum by segment, with `graph_of` as its index. So its backward pass is a gather: every
# node gets its molecule's $dP_g$, divided by $n_g$ if we took the mean.

# %%
dP, sizes = rng.normal(size=(3, 3)), np.bincount(batch.graph_of)[:, None]
P, cache = graphs.Pool(mean=True).forward(batch)

assert np.allclose(P, graphs.segment_sum(batch.X, batch.graph_of, 3) / sizes)
assert np.allclose(graphs.Pool(mean=True).backward(dP, cache)[0], (dP / sizes)[batch.graph_of])
assert minigcn.check_gradients(graphs.Pool(mean=True), batch).ok

# %% [markdown]
# The choice matters. A sum of our features *counts* the atoms of each element. A mean gives their
# *shares*, and is the same for a molecule and for one with twice as much of everything. So we set
# two tasks, one about a count and one about a share.
#
# The network pools the features, and sends the result through an *MLP*, or multilayer perceptron:
# two products with a ReLU between them. For training we give `fit` a function in place of a list.
# It calls that in every epoch, and gets new batches of 50 shuffled molecules. `AtRows` picks out
# rows for the loss, as in tutorial 18, and here we want the rows of all the molecules.


# %%
def mlp(inputs, outputs, rng):
    return nn.Sequential(
        first=graphs.Linear(rng.normal(size=(inputs, 16)) / inputs**0.5, np.zeros(16)),
        relu=nn.ReLU(),
        second=graphs.Linear(rng.normal(size=(16, outputs)) / 8, np.zeros(outputs)),
    )


def train(body, molecules, labels, epochs=40):
    """Train in place, and return the last epoch's loss. The labels are 0 and 1."""

    def batches(epoch, rng):
        order = rng.permutation(len(molecules))
        for chosen in np.split(order, range(50, len(order), 50)):
            union = Graph.batch([molecules[i] for i in chosen])
            yield (union, np.arange(len(chosen))), np.eye(2)[labels[chosen]].T

    settings = {"epochs": epochs, "rate": 0.03, "schedule": "cosine"}  # the rate falls to 0
    return fit(graphs.AtRows(body), batches, nn.SoftmaxCrossEntropy, **settings)["loss"][-1]


def accuracy(body, molecules, labels):
    return np.mean(body.forward(Graph.batch(molecules))[0].argmax(axis=1) == labels)


def labelled(molecules, rule):
    return molecules, np.array([rule(molecule) for molecule in molecules], dtype=int)


training, test = ([make_molecule(size) for size in rng.integers(4, 21, 500)] for _ in range(2))
tasks = {
    "five oxygens or more": lambda molecule: molecule.X[:, OXYGEN].sum() >= 5,
    "over a third oxygen": lambda molecule: 3 * molecule.X[:, OXYGEN].sum() > molecule.n,
}
score = {}
for task, rule in tasks.items():
    for name in ("sum", "mean"):
        body = graphs.Stack(pool=graphs.Pool(mean=name == "mean"), head=mlp(3, 2, rng))
        train(body, *labelled(training, rule))
        score[task, name] = accuracy(body, *labelled(test, rule))
    print(f"{task:21} sum {score[task, 'sum']:6.1%}   mean {score[task, 'mean']:6.1%}")

assert score.pop(("five oxygens or more", "mean")) < 0.9 and min(score.values()) > 0.97

# %% [markdown]
# The sum solves both tasks, because a share can be worked out from the counts. The mean cannot
# count, since it has thrown the size away. It is still a good choice when you know that size should
# not matter, for then it keeps the numbers in the same range for a graph of any size. That is a
# constraint like any other, which pays if it is true.
#
# ## The Weisfeiler-Lehman test
#
# Two graphs are *isomorphic* if one is just the other with its nodes renumbered. A network must
# give those the same answer. We would like it to be able to give different answers to all other
# pairs. How near can it come?
#
# An old method for telling graphs apart gives the answer (Weisfeiler and Lehman, 1968). Give every
# node a *colour*, which at first stands for its features. Then, in each round, give every node a
# new colour that stands for its old colour together with its neighbours' colours. The order of the
# neighbours is ignored, but how many there are of each colour is kept, and such a collection is
# called a *multiset*. If two graphs ever differ in how many nodes they have of some colour, they
# cannot be isomorphic.
#
# The colours must mean the same in both graphs, so we colour them together, as a batch.


# %%
def colourings(graph, rounds):
    """The nodes' colours, as whole numbers, at the start and after each round."""
    neighbours = np.split(graph.senders, np.searchsorted(graph.receivers, range(1, graph.n)))
    seen, found = [tuple(row) for row in graph.X], []
    for _ in range(rounds + 1):
        palette = {}  # a new number for each thing that some node has seen
        colour = np.array([palette.setdefault(one, len(palette)) for one in seen])
        seen = [(colour[i], *sorted(colour[others])) for i, others in enumerate(neighbours)]
        found.append(colour)
    return found


def census(batch, colour):
    """For each graph in the batch, the multiset of its nodes' colours."""
    return [tuple(sorted(colour[batch.graph_of == g])) for g in range(batch.graphs)]


def compare(named, rounds):
    """Draw two graphs after each round, and say whether the test has told them apart by then."""
    pair, apart = Graph.batch(list(named.values())), []
    figure, axes = plt.subplots(2, rounds + 1, figsize=(9, 4), layout="constrained")
    for number, colour in enumerate(colourings(pair, rounds)):
        for g, (name, graph) in enumerate(named.items()):
            own = colour[pair.graph_of == g]
            draw(axes[g, number], graph, plt.cm.Set3(own), own, f"{name}, round {number}")
        apart.append(len(set(census(pair, colour))) == 2)
    return figure, apart


chain = [(0, 1), (1, 2), (2, 3), (3, 4)]  # with no features given, every node has the feature 1
named = {
    "2-methylpentane": Graph(None, [*chain, (1, 5)]),
    "3-methylpentane": Graph(None, [*chain, (2, 5)]),
}
figure, apart = compare(named, rounds=2)
show(figure, "Two branched chains have the same colours after one round, and differ after two")
assert apart == [False, False, True]

# %% [markdown]
# These two molecules are chains of five carbons, with a sixth joined on at different places. After
# one round, a node's colour just says how many neighbours it has, and both have the same number of
# each colour. After two rounds, only the upper one has a branching atom with *two* ends of a chain
# beside it, and the test tells them apart.
#
# Now compare a round of the test with a layer of message passing. The layer, too, computes a node's
# new features from its old ones and the multiset of its neighbours'. Suppose that before the layer,
# nodes of equal colour have equal features, which is true at the start. Two nodes that still have
# equal colours after the round have given the layer equal inputs, so they get equal outputs. That
# carries on from layer to layer. So **if the test cannot tell two graphs apart, neither can message
# passing**, whatever its weights. (A GCN also reads its neighbours' degrees, which puts it at most
# one round ahead.)
#
# ## GIN
#
# To *reach* that limit, a layer must never give two different multisets the same result. A mean
# fails: one carbon and one oxygen have the same mean as two of each. A maximum fails on the same
# pair. But a sum of features like ours is a list of counts, and that is the whole multiset. So the
# *graph isomorphism network*, or GIN (Xu, Hu, Leskovec and Jegelka, 2019), adds its neighbours up:
#
# $$
# Z_i = (1 + \varepsilon) \, X_i + \sum_{j \to i} X_j , \qquad Y_i = \mathrm{MLP}(Z_i) .
# $$
#
# The number $\varepsilon$ marks the node's own features. Without it, a carbon beside an oxygen
# would have the same $Z$ as an oxygen beside a carbon. The MLP plays the part of our `palette`: it
# can give each different $Z_i$ new features, whose sums can be told apart again in the next layer.
#
# The backward pass has nothing new in it. The MLP returns $dZ$. Each $X_j$ was used once by its own
# node and once in each message that it sent, and $\varepsilon$ was used by every node. With $A$ for
# the adjacency matrix,
#
# $$
# dX = (1 + \varepsilon) \, dZ + A^\top dZ , \qquad d\varepsilon = \sum_i X_i \cdot dZ_i .
# $$


# %%
def gin(inputs, rng):
    return graphs.GINConv(mlp(inputs, 16, rng), epsilon=np.array([0.3]))


layer, A, dY = gin(3, rng), batch.matrix(), rng.normal(size=(batch.n, 16))
Y, cache = layer.mlp.forward(1.3 * batch.X + A @ batch.X)
dZ, _ = layer.mlp.backward(dY, cache)

Y_library, cache = layer.forward(batch)
dX, grads = layer.backward(dY, cache)
assert np.allclose(Y, Y_library) and np.allclose(dX, 1.3 * dZ + A.T @ dZ)
assert np.allclose(grads["epsilon"], (batch.X * dZ).sum())
assert minigcn.check_gradients(layer, batch).ok

# %% [markdown]
# We can put the limit to a full test. NetworkX has an *atlas* of all the graphs with up to seven
# nodes, no two of them isomorphic. We count how many different results each method gives on them.
# The networks are untrained, since random weights are unlikely to give two different inputs the
# same output. For this count their MLPs bend with $\tanh$, a smooth S-shaped curve, because a ReLU
# is straight over long stretches and can miss a difference there.

# %%
atlas = Graph.batch([Graph(np.ones((len(G), 1)), list(G.edges)) for G in nx.graph_atlas_g()[1:]])


def different_results(make_layer):
    layers = {f"layer{i}": make_layer(width) for i, width in enumerate([1, 16, 16, 16, 16])}
    pooled, _ = graphs.Stack(**layers, pool=graphs.Pool()).forward(atlas)
    return 1 + np.sum(np.diff(np.sort(pooled.sum(axis=1))) > 1e-11)  # more than rounding


def with_sums(width):
    linear = graphs.Linear(rng.normal(size=(width, 16)) / 8, rng.normal(size=16))
    return graphs.GINConv(nn.Sequential(linear=linear, bend=nn.Tanh()), np.array([0.3]))


def with_means(width):
    sage = graphs.SAGEConv(*rng.normal(size=(2, width, 16)) / 8, rng.normal(size=16))
    return graphs.Stack(sage=sage, bend=nn.Tanh())


by_test = len(set(census(atlas, colourings(atlas, 5)[-1])))
by_sums, by_means = different_results(with_sums), different_results(with_means)
print(f"{atlas.graphs} graphs: the test finds {by_test} kinds, GIN {by_sums}, GraphSAGE {by_means}")
assert by_means < by_sums == by_test < atlas.graphs

# %% [markdown]
# GIN tells apart exactly as many as the test does. GraphSAGE takes means, and a mean of equal
# features is the same for any number of neighbours. So all that it learns about these graphs is
# their size, and how many of their nodes have no neighbours at all.
#
# Being able to tell graphs apart is one thing, and learning to is another. So here is a task in
# which the neighbours must be counted: does the molecule have a carbon that is bonded to at least
# two oxygens? (Acids and esters do.) We train one layer of each kind, with three seeds, and a
# control that ignores the bonds.


# %%
def has_group(molecule):
    oxygens = molecule.matrix() @ molecule.X[:, OXYGEN]  # beside each atom
    return (oxygens[molecule.X[:, CARBON] == 1] >= 2).any()


def sage(inputs, rng):
    means = graphs.SAGEConv(*rng.normal(size=(2, inputs, 16)) / inputs**0.5, np.zeros(16))
    return graphs.Stack(means=means, relu=nn.ReLU(), mlp=mlp(16, 16, rng))


def network(make_layer, inputs, seed):
    rng = np.random.default_rng(seed)
    return graphs.Stack(
        layer=make_layer(inputs, rng), relu=nn.ReLU(), pool=graphs.Pool(), head=mlp(16, 2, rng)
    )


arms = {"GIN": gin, "GraphSAGE": sage, "no graph": lambda inputs, rng: mlp(inputs, 16, rng)}
known, unseen, scores = labelled(training, has_group), labelled(test, has_group), {}
print(f"{unseen[1].mean():.0%} of the test molecules have the group")
for name, make_layer in arms.items():
    bodies = [network(make_layer, 3, seed) for seed in range(3)]
    for body in bodies:
        train(body, *known)
    scores[name] = [accuracy(body, *unseen) for body in bodies]
    print(f"{name:10}", *(f"{value:6.1%}" for value in scores[name]))

assert max(scores["GIN"]) > 0.99
assert np.mean(scores["GIN"]) > np.mean(scores["GraphSAGE"]) > np.mean(scores["no graph"])

# %% [markdown]
# GIN can learn the rule exactly, though not from every start. GraphSAGE comes part of the way, but
# it cannot tell one oxygen among two neighbours from two among four. The control can only guess
# from how many atoms there are of each element.
#
# ## Two molecules that it cannot tell apart
#
# In the atlas, the test found fewer kinds than there are graphs. Tutorial 14's ring of six and its
# two triangles are one pair that it confuses. Here is another, from real chemistry. Decalin is two
# rings of six carbons that share a bond. Bicyclopentyl is two rings of five, joined by a bond.

# %%
ring = [(i, (i + 1) % 10) for i in range(10)]
decalin = Graph(None, [*ring, (0, 5)])
bicyclopentyl = Graph(None, [*chain, (4, 0), *np.add([*chain, (4, 0)], 5), (0, 5)])

figure, apart = compare({"decalin": decalin, "bicyclopentyl": bicyclopentyl}, rounds=3)
show(figure, "In every round, the two molecules have the same number of nodes of each colour")
assert not any(apart)

# %% [markdown]
# Round 3 splits no colour of round 2, so no later round will either. A node only ever hears what
# its neighbours have heard, and it cannot know whether two messages started from the same atom. So
# it never finds out that a path has closed into a ring.
#
# No training can get past that. Asked to tell the two apart, GIN can only say "half and half",
# whose loss is $\log 2 = 0.693$. The cure is to tell the network what it cannot work out. By
# tutorial 1, entry $(i, i)$ of $A^5$ counts the walks of five steps from node $i$ back to itself.
# Only bicyclopentyl has any, so we add that count as a second feature.


# %%
def with_walks(graph):
    walks = np.linalg.matrix_power(graph.matrix().toarray(), 5).diagonal()
    return graph.with_features(np.column_stack([graph.X, walks]))


pair, labels = [decalin, bicyclopentyl], np.array([0, 1])
plain = train(network(gin, 1, seed=0), pair, labels, epochs=100)
told = train(network(gin, 2, seed=0), [with_walks(graph) for graph in pair], labels, epochs=100)
print(f"the loss ends at {plain:.3f} without the walks, and at {told:.3f} with them")
assert plain > np.log(2) - 1e-6 and told < 0.01

# %% [markdown]
# That is one reason why programs for chemistry give each atom such features as "lies in a ring".
#
# ## On real molecules
#
# `GraphClassifier` stacks five GIN layers, with the batch norm and residual paths of tutorial 17,
# and pools by the sum. *NCI1* is a set of 4,110 real molecules, each labelled by whether it slowed
# the growth of cancer cells in a laboratory screen. Once you have [its folder](../data/README.md),
# run these lines in a new cell. They test on a random fifth of the molecules.
#
# ```python
# molecules, y = minigcn.read_graphs("NCI1")
# unseen, known = np.split(rng.permutation(len(y)), [len(y) // 5])
# for conv in ("none", "gin"):
#     model = minigcn.GraphClassifier(conv, epochs=20).fit([molecules[i] for i in known], y[known])
#     print(f"{conv:5} {model.score([molecules[i] for i in unseen], y[unseen]):.1%}")
# ```
#
# Expect GIN to get about 80% right, some ten points more than the control that sees the atoms but
# not the bonds. We stop at 20 epochs to keep the wait short, and the default of 60 does a little
# better.
#
# ## What to take away
#
# - A batch of graphs is one graph with no edges between its parts. Pooling is a sum by segment.
# - A sum can count, and a mean cannot. That holds for a graph's nodes, and for a node's neighbours.
# - Message passing tells apart no more graphs than the Weisfeiler-Lehman test does. GIN, with its
#   sums, can tell apart as many.
# - It cannot see the size of a ring. If that matters, put it in the features.
#
# Try the [exercises](exercises/exercise_19_molecules.py), then go on to [20. Predicting
# links](20_predicting_links.py).
