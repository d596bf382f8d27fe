# %% [markdown]
# # 20. Predicting links
#
# Which two people will become friends? Which paper should this one have cited? In *link prediction*
# we are given most of a graph's edges, and must find the rest. The edges are now both the network's
# input and its answers, and that makes it unusually easy to cheat by accident. This tutorial builds
# a link predictor, and then makes that mistake on purpose. It needs tutorials 14 and 18.
#
# **You will learn**
#
# - how to score a pair of nodes, and the backward pass of that score;
# - how to train when the data hold only examples of "yes";
# - how test edges *leak* into a model, and a control that catches them at it;
# - why a high score can still mean that most of the suggested links are wrong.
#
# ## A graph with missing edges
#
# Our synthetic graph has 400 people, each at a secret place in a square. Two people are linked if
# they live close together, and then only half of the time. We are not told the places. A person's
# eight features are a noisy clue to theirs.

# %%
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from course import show

import minigcn
from minigcn import Graph, graphs, nn, plots
from minigcn.training import fit

rng, n = np.random.default_rng(0), 400
place = rng.random((n, 2))
every_pair = np.column_stack(np.triu_indices(n, 1))  # (i, j) with i < j
distance = np.linalg.norm(place[every_pair[:, 0]] - place[every_pair[:, 1]], axis=1)
linked = (distance < 0.1) & (rng.random(len(distance)) < 0.5)

X = np.sin(place @ rng.normal(0, 4, (2, 8)) + rng.uniform(0, 6, 8)) + 0.7 * rng.normal(size=(n, 8))
town = Graph(X, every_pair[linked])
print(town, f"\n{linked.mean():.1%} of the {len(every_pair):,} pairs are linked")

# %% [markdown]
# ## Negative samples
#
# A classifier needs examples of both answers, but a graph lists only the pairs that *are* linked.
# For the other answer we draw pairs at random, and throw back any that are edges. These are called
# *negative samples*. Using all the unlinked pairs would cost $n^2$, and nearly all of that work
# would go on easy cases.
#
# To test a model, we hide a fifth of the edges from it, and draw as many negative samples. A good
# model gives the hidden edges the higher scores. We measure that by the *AUC* of tutorial 4: the
# chance that a random hidden edge outscores a random negative sample, where a tie counts as a half.
# A blind guess gets 0.5.


# %%
def negatives(graph, count, rng):
    """`count` random pairs of different nodes that have no edge in `graph`."""
    found, edges = np.empty((0, 2), dtype=int), graph.edges @ [graph.n, 1]  # a number for each edge
    while len(found) < count:
        pairs = np.sort(rng.integers(graph.n, size=(count, 2)), axis=1)  # as in `edges`, i ≤ j
        allowed = (pairs[:, 0] != pairs[:, 1]) & ~np.isin(pairs @ [graph.n, 1], edges)
        found = np.concatenate([found, pairs[allowed]])
    return found[:count]


def split(graph, rng):
    """The graph without a fifth of its edges, those edges, and as many negative samples."""
    hidden = rng.permutation(graph.edges)[: len(graph.edges) // 5]
    return graph.without(hidden), hidden, negatives(graph, len(hidden), rng)


def auc(yes, no):
    return np.mean(yes[:, None] > no) + np.mean(yes[:, None] == no) / 2


seen, hidden, unlinked = split(town, rng)
assert len(seen.edges) + len(hidden) == len(town.edges)
assert len(town.without(unlinked).edges) == len(town.edges)

figure, ax = plt.subplots(figsize=(6.4, 4.6), layout="constrained")
for edges, colour, name in (seen.edges, "0.7", "seen"), (hidden, plots.COLOURS[1], "hidden"):
    ax.plot(*place[edges].T, color=colour, lw=0.9)[0].set_label(f"{name} edges")
ax.plot(*place.T, "o", ms=2, color="0.2")
ax.set(aspect="equal", xticks=[], yticks=[], title="the people at their secret places")
ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
show(figure, "A web of short edges, of which a fifth are hidden for the test")

# %% [markdown]
# ## Score a pair
#
# A graph network gives each node a row of numbers $Z_i$, called its *embedding*. We want linked
# nodes to have embeddings that point the same way, so the score of a pair is their dot product. The
# *sigmoid* $\sigma$ turns that into a probability:
#
# $$
# z = Z_i \cdot Z_j , \qquad p = \sigma(z) = \frac{1}{1 + e^{-z}} .
# $$
#
# This model is known as a *graph auto-encoder* (Kipf and Welling, 2016). Its loss is the
# cross-entropy of tutorial 3, for two classes. Let the target $t$ be 1 for an edge, and 0 for a
# negative sample. Since $\log p = z - \log(1 + e^z)$ and $\log(1 - p) = -\log(1 + e^z)$, the loss
# of one pair is
#
# $$
# -t \log p - (1 - t) \log(1 - p) = \log(1 + e^z) - t z .
# $$
#
# The derivative of $\log(1 + e^z)$ is $e^z / (1 + e^z)$, which is $p$ again. So for the mean over
# $N$ pairs, $dz = (p - t) / N$, just as in tutorial 3.
#
# In a dot product, each factor's gradient is the other factor. So the pair sends $dz \, Z_j$ to
# node $i$, and $dz \, Z_i$ to node $j$. A node may be in many pairs, and then its gradients add,
# which is a sum by segment. A step against this gradient moves the two ends of an edge towards each
# other, and the two ends of a negative sample apart.

# %%
Z, pairs = rng.normal(size=(5, 3)), np.array([(0, 1), (0, 2), (3, 0), (2, 4)])
t, (i, j) = np.array([1.0, 0, 1, 0]), pairs.T

z = (Z[i] * Z[j]).sum(axis=1)
dz = (1 / (1 + np.exp(-z)) - t) / len(t)
dZ = graphs.segment_sum(dz[:, None] * Z[j], i, 5) + graphs.segment_sum(dz[:, None] * Z[i], j, 5)


def loss_of(Z):
    z = (Z[i] * Z[j]).sum(axis=1)
    return np.mean(np.logaddexp(0, z) - t * z)  # logaddexp(0, z) is log(1 + eᶻ), with no overflow


assert minigcn.check_gradients(loss_of, Z, gradient=lambda _: dZ).ok

# The library's `AtPairs` scores pairs by the output of any network. An empty `Stack` outputs X.
library = nn.Sequential(pairs=graphs.AtPairs(graphs.Stack()), loss=nn.BinaryCrossEntropy(t[None]))
E, cache = library.forward((Graph(Z, []), pairs))
assert np.isclose(E, loss_of(Z)) and np.allclose(library.backward(1.0, cache)[0][0], dZ)

# %% [markdown]
# ## Train it, beside its controls
#
# The embeddings come from two GCN layers. In the test, the network must score edges that are not in
# its graph, so we make training the same. Every step splits the *seen* graph again: it passes
# messages along four fifths of the edges, and learns to tell the other fifth from new negative
# samples. Now and then one of those will be a hidden test edge. We have to allow that, since to
# avoid it we would have to look at the test.


# %%
def new_network(seed, use_graph=True):
    rng, layer = np.random.default_rng(seed), graphs.GCNConv if use_graph else graphs.Linear
    first, second = (layer(rng.normal(size=(s, 32)) / s**0.5, np.zeros(32)) for s in (8, 32))
    return graphs.AtPairs(graphs.Stack(first=first, relu=nn.ReLU(), second=second))


def trained(graph, seed, use_graph=True):
    def batches(epoch, rng):
        rest, yes, no = split(graph, rng)
        targets = np.repeat([1.0, 0.0], len(yes))
        return [((rest, np.concatenate([yes, no])), targets[None])]

    network = new_network(seed, use_graph)
    fit(network, batches, nn.BinaryCrossEntropy, epochs=150, rate=0.01, seed=seed)
    return network


def test(network, graph, yes, no):
    """The AUC on these pairs, when the messages pass along the edges of `graph`."""
    return auc(*(network.forward((graph, pairs))[0][0] for pairs in (yes, no)))


# %% [markdown]
# One control is the same network with no graph. Two more need no training at all. *Common
# neighbours* scores a pair by the number of friends that they share, which is their entry in $A^2$.
# The *Katz score* counts longer walks too, at a discount: we use
# $A + A^2 / 10 + \dots + A^5 / 10^4$. Such simple scores are often hard to beat, so never leave
# them out. We repeat everything for three different splits.


# %%
def by_walks(graph, yes, no, discounts):
    """The AUC of Σₖ discounts[k] Aᵏ⁺¹. This graph is small enough for a full matrix."""
    walks, total = np.eye(graph.n), 0
    for discount in discounts:
        walks = graph.matrix() @ walks
        total = total + discount * walks
    return auc(total[*yes.T], total[*no.T])


results = {"GCN": [], "no graph": [], "common neighbours": [], "Katz": []}
for seed in range(3):
    rest, yes, no = split(town, rng)
    results["GCN"].append(test(trained(rest, seed), rest, yes, no))
    results["no graph"].append(test(trained(rest, seed, use_graph=False), rest, yes, no))
    results["common neighbours"].append(by_walks(rest, yes, no, [0, 1]))
    results["Katz"].append(by_walks(rest, yes, no, 0.1 ** np.arange(5)))
for name, runs in results.items():
    print(f"{name:18}", *(f"{value:.3f}" for value in runs))

assert min(results["GCN"]) > max(results["no graph"] + results["common neighbours"])
assert abs(np.mean(results["GCN"]) - np.mean(results["Katz"])) < 0.05

# %% [markdown]
# The network needs the edges: with the features alone it is well behind. It also beats common
# neighbours, because many hidden edges join two people with no friend in common, and then that
# score is zero. But the Katz score, which learns nothing and never sees a feature, is as good as
# the network. In this town the edges already say nearly all that can be known about the places. A
# network earns its keep when the features know something that the edges do not.
#
# ## The leak
#
# Here is the mistake that nearly everyone makes once. You split the edges, and take care that the
# loss never sees a test edge. Then, to compute the embeddings, you hand the network the graph that
# you loaded, *with the test edges still in it*. Each test edge now carries messages between its own
# two ends, and so makes their embeddings alike. The answer has *leaked* into the input.
#
# A second form of it is harder to spot. An undirected edge is stored as two messages. If you split
# the messages, and not the edges, then most test edges leave their other direction behind.
#
# Neither raises an error, and both just make the score better. To catch them, we need a case in
# which we know what the score must be. So we make a graph whose edges are drawn completely at
# random, with features of pure noise. Nothing can predict its hidden edges, and any AUC well above
# 0.5 is a leak.

# %%
noise = Graph(rng.normal(size=(n, 8)), list(nx.gnm_random_graph(n, len(town.edges), seed=0).edges))

figure, axes = plt.subplots(1, 2, figsize=(8.5, 2.6), sharey=True, layout="constrained")
found = {}
for ax, (title, graph) in zip(axes, {"the town": town, "pure noise": noise}.items(), strict=True):
    for seed in range(3):
        rest, yes, no = split(graph, rng)
        network = trained(rest, seed)  # which never sees a test edge
        messages = np.concatenate([rest.edges, rest.edges[:, ::-1], yes])
        inputs = {
            "test edges removed": rest,
            "one direction left in": Graph(graph.X, messages, directed=True),
            "both directions left in": graph,
        }
        for name, given in inputs.items():
            found.setdefault((title, name), []).append(test(network, given, yes, no))
    for row, name in enumerate(inputs):
        ax.plot(found[title, name], [row] * 3, "o", color=plots.COLOURS[row > 0], alpha=0.7)
        print(f"{title:11}{name:24}", *(f"{value:.3f}" for value in found[title, name]))
    ax.axvline(0.5, color="0.6", ls=":")
    ax.set(title=title, xlabel="AUC of three splits", xlim=(0.4, 1), ylim=(2.5, -0.5))
axes[0].set_yticks(range(3), inputs)
show(figure, "A leak adds a little to the town's AUC, and lifts pure noise far above chance")

honest, half, whole = (np.mean(found["pure noise", name]) for name in inputs)
assert abs(honest - 0.5) < 0.05 and whole > half > honest + 0.05

# %% [markdown]
# In the town, the leak adds a little to a score that was good already, and you would never suspect
# it. On pure noise it is plain to see: the network seems to predict edges that were drawn by lot.
# So before you believe a link predictor, **run your whole procedure on a random graph**, and see
# that it fails.
#
# The rule is to split first, and to compute everything from what is left. That goes for features
# too. A node's degree, if you count it before the split, already knows about the test edges.
#
# ## What an AUC does not say
#
# Our test had one negative sample for each hidden edge. In use, we would rank *all* the pairs that
# have no edge yet, and suggest the best. Among those, the hidden edges are rare. The share of the
# suggestions that are right is called their *precision*.

# %%
network = trained(seen, seed=0)
candidates = every_pair[seen.matrix().toarray()[*every_pair.T] == 0]
best = candidates[np.argsort(-network.forward((seen, candidates))[0][0])[:100]]
precision, chance = town.matrix().toarray()[*best.T].mean(), len(hidden) / len(candidates)

print(f"AUC {test(network, seen, hidden, unlinked):.3f}")
print(f"{precision:.0%} of the best 100 suggestions are right, against {chance:.1%} by chance")
ceiling = len(hidden) / (np.sum(distance < 0.1) - len(seen.edges))  # of all close candidates
print(f"knowing the secret places would give {ceiling:.0%}")
assert 5 * chance < precision < 0.3 and ceiling < 0.2

# %% [markdown]
# That is far better than chance, and yet most of the suggestions are wrong. There are over 300
# unlinked pairs for each hidden edge, so if even one in a hundred of them outscores it, they
# outnumber it. For the same reason, do not read $p$ as the chance of a link. It was trained in a
# world where half of all pairs are edges.
#
# In this town, even a model that knew the secret places would mostly be wrong. It could suggest
# only close pairs, but most of those that have no edge were left unlinked by the toss of a coin.
#
# ## Links with a direction
#
# A dot product is the same both ways round, and it is largest for two nodes that are alike. That
# does not suit every graph. Let four groups stand in a circle, and let each point only to the next.
# No node links to its like, and an edge from $i$ to $j$ rules out the edge back.
#
# `LinkPredictor` trains as we did, on embeddings that it scales to length 1. On a directed graph it
# gives each node two of them, $S_i$ as a sender and $T_i$ as a receiver, and scores a pair by
# $z = S_i^\top R \, T_j$ with a learned matrix $R$. It uses such a matrix for users and items
# too, and there it draws its negative samples only from pairs of a user and an item.

# %%
group = np.arange(200) % 4
arrows = ((group[:, None] + 1) % 4 == group) & (rng.random((200, 200)) < 0.2)
yes, rest = np.split(rng.permutation(np.argwhere(arrows)), [200])

for directed in (False, True):
    circle = Graph(None, rest, directed=directed, sides=group % 2 == 1)
    model = minigcn.LinkPredictor().fit(circle)
    result = auc(model.predict_proba(yes), model.predict_proba(yes[:, ::-1]))
    print(f"directed={directed}: hidden edges against reversed ones, AUC {result:.2f}")
    assert result > 0.95 if directed else result == 0.5

# %% [markdown]
# We told the graph its `sides`, because every edge here joins an even group to an odd one. The
# model would have noticed that by itself, and said so. Its method `score` also guards against the
# leak: it refuses edges that the model has seen.
#
# ## On a real graph
#
# Here is `LinkPredictor` on the citations of [Cora](../data/README.md), from tutorial 18. Run these
# lines in a new cell.
#
# ```python
# (cora,), _ = minigcn.read_graphs("cora.npz")
# rest, yes, no = split(cora, rng)  # split first
# for conv in ("none", "gcn"):
#     model = minigcn.LinkPredictor(conv).fit(rest)
#     print(f"{conv:5} {auc(model.predict_proba(yes), model.predict_proba(no)):.2f}")
# print(f"Katz  {by_walks(rest, yes, no, 0.1 ** np.arange(5)):.2f}")
# ```
#
# Expect about 0.95 from the network, 0.92 from the words alone, and 0.8 from the Katz score. Cora
# is the opposite of our town. It has so few edges that short walks often find nothing, while the
# words of two papers say a good deal about whether one cites the other.
#
# ## What to take away
#
# - A link's score is the dot product of two embeddings. Each end's gradient is the other end.
# - Train against negative samples, drawn afresh in every step.
# - An edge that is being scored must carry no message, in either direction. Check that your
#   procedure gets an AUC of 0.5 on a random graph.
# - Compare with scores that only count walks, and report precision if you mean to suggest links.
#
# Try the [exercises](exercises/exercise_20_predicting_links.py), and then go on to
# [forecasting](21_forecasting.py), where the paper's learned graph returns.
