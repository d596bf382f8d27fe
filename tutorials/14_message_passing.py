# %% [markdown]
# # 14. Message passing
#
# So far our graph has been a skeleton, and each sample has had one label. But a graph can also be a
# molecule, a road map or a circle of friends. This tutorial puts the layer that you know into the
# language that the rest of the field uses, and trains it on a social network. It builds on
# tutorials 2 and 3. It also borrows the check along a random direction from tutorial 4, Adam from
# tutorial 5, the idea of a property test from tutorial 9, and that of a control from tutorial 10.
#
# **You will learn**
#
# - what *message passing* is, and why $A X W$ is a case of it;
# - what *permutation equivariance* means, and how to test for it;
# - how to label every node of a graph from just two examples;
# - one thing that message passing cannot see.
#
# ## The karate club
#
# Our graph is a real one. The anthropologist Wayne Zachary recorded which of the 34 members of a
# karate club met each other outside it. The club then split in two, with one part following the
# instructor, who is node 0, and the other following an officer of the club, who is node 33. (W. W.
# Zachary, *Journal of Anthropological Research* 33, 1977. We use the copy in NetworkX.)

# %%
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots
from minigcn.nn import graphs
from minigcn.training import fit

club = nx.karate_club_graph()
B = nx.to_numpy_array(club, weight=None)  # the adjacency matrix, as in tutorial 1
side = np.array([club.nodes[i]["club"] == "Officer" for i in club], dtype=int)
n, place = len(B), nx.kamada_kawai_layout(club, weight=None)


def draw(ax, sides, title):
    colours = np.array(plots.COLOURS)[sides]
    style = {"node_size": 190, "font_size": 8, "font_color": "white", "edge_color": "0.8"}
    nx.draw(club, place, ax, with_labels=True, node_color=colours, **style)
    ax.set_title(title, fontsize=11)


figure, ax = plt.subplots(figsize=(6, 4.4), layout="constrained")
draw(ax, side, "who followed the instructor (blue), and who the officer (orange)")
show(figure, "The karate club: two clusters of members, around nodes 0 and 33")

# %% [markdown]
# ## Three steps
#
# Most graph networks are made of layers that work in three steps, which together are called
# *message passing*.
#
# 1. **Message.** Along every edge, the sender $j$ makes a vector $m_{ij}$ for the receiver $i$.
# 2. **Aggregate.** Each node combines the messages that it has received into one vector. It must do
#    so in a way that ignores their order, such as a sum, a mean or a maximum, because neighbours
#    come in no order.
# 3. **Update.** Each node computes its new features from that vector, and perhaps from its old
#    ones.
#
# With $x_i$ for the features of node $i$, and a sum as the second step, the new features are
#
# $$
# h_i = \mathrm{update} \Big( x_i , \; \sum_{j \to i} \mathrm{message}(x_i, x_j) \Big) ,
# $$
#
# where the sum is over the nodes $j$ that have an edge to $i$. Our layer is the case in which the
# message is $A_{ij} \, x_j W$, and the update adds a bias and applies ReLU. Here it is, written
# edge by edge with no matrix $A$ in sight.
#
# For the weights we use the best-known choice, from Kipf and Welling's *graph convolutional
# network*. Give each node an edge to itself, let $d_i$ count the edges of node $i$, and put
# $A_{ij} = 1 / \sqrt{d_i d_j}$ on every edge. This is a compromise between the two operators of
# tutorial 2. Dividing by $d_i$ would take a mean, and dividing by $d_j$ would share the signal out.
# Dividing by the square root of each also tames the nodes with many neighbours, and it keeps $A$
# symmetric.


# %%
def pass_messages(X, receivers, senders, weights, W):
    """X (n, s) to Y (n, filters). Edge e goes from senders[e] to receivers[e]."""
    messages = weights[:, None] * (X[senders] @ W)  # one row for each edge
    Y = np.zeros((len(X), W.shape[1]))
    np.add.at(Y, receivers, messages)  # Y[receivers] += messages would keep one message a node
    return Y


receivers, senders = np.nonzero(B + np.eye(n))
d = np.bincount(receivers)
edges = receivers, senders, 1 / np.sqrt(d[receivers] * d[senders])

rng = np.random.default_rng(0)
X, W = rng.normal(size=(n, 5)), rng.normal(size=(5, 3))

assert np.allclose(pass_messages(X, *edges, W), graphs.kipf(B)[0] @ X @ W)
print(f"{len(senders)} messages, where the matrix has {n * n} entries")

# %% [markdown]
# The two forms give the same numbers. The matrix is faster for a small graph, or when every pair of
# nodes is linked, as in a learned graph. The list of edges is the only way for a graph with a
# million nodes, whose matrix would not fit in memory.
#
# The backward pass is message passing too. Tutorial 3's rule for a product gives
# $dX = A^\top dY \, W^\top$, and transposing $A$ turns every edge around. So the gradient travels
# along the same edges, from each receiver back to its sender. We check that along a random
# direction $D$.

# %%
dY, D, h = rng.normal(size=(n, 3)), rng.normal(size=X.shape), 1e-6
one_way = receivers, senders, rng.random(len(senders))  # unequal weights, so direction matters
dX = pass_messages(dY, senders, receivers, one_way[2], W.T)

change = pass_messages(X + h * D, *one_way, W) - pass_messages(X - h * D, *one_way, W)
assert np.isclose((dX * D).sum(), (dY * change).sum() / (2 * h))

# %% [markdown]
# ## The numbering must not matter
#
# Somebody numbered the club's members, and could have done it in any other order. A layer should
# then give every member the same result as before, under the new number. This property is called
# *permutation equivariance*.
#
# A renumbering is a *permutation matrix* $P$, the identity with its rows shuffled. It turns the
# signal into $P X$. It turns the graph into $P A P^\top$, because both the rows and the columns of
# $A$ stand for nodes. Since $P^\top P = I$,
#
# $$
# (P A P^\top) (P X) \, W = P \, (A X W) ,
# $$
#
# which is the old output, renumbered. If we then pool over the nodes, the result does not change at
# all, and that is called *invariance*.
#
# This is a claim about every graph and every numbering, so it calls for a property test. Hypothesis
# draws the graphs. To be sure that the test can fail, we also give it a layer with a planted bug: a
# separate bias for each node number.

# %%
from hypothesis import find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample
from hypothesis.extra.numpy import arrays


@st.composite
def cases(draw):
    """A graph, a signal on it, and a new order for its nodes."""
    size = draw(st.integers(1, 6))
    upper = np.triu(draw(arrays(bool, (size, size))), 1).astype(float)
    signal = draw(arrays(float, (size, 5), elements=st.floats(-10, 10)))
    return upper + upper.T, signal, np.array(draw(st.permutations(range(size))))


def counterexample(layer):
    def fails(case):
        B, X, order = case
        return not np.allclose(layer(B[order][:, order], X[order]), layer(B, X)[order])

    try:
        return find(cases(), fails, settings=settings(derandomize=True, database=None))
    except NoSuchExample:
        return None


def gcn_layer(B, X):
    convolution = nn.GraphConv(nn.Fixed(graphs.kipf(B)), W[None], np.ones(3))
    return np.maximum(convolution.forward(X[:, :, None])[0][:, :, 0], 0)


def with_a_bias_for_each_node(B, X):
    return gcn_layer(B, X) + np.arange(len(X))[:, None]


assert counterexample(gcn_layer) is None
graph, _, order = counterexample(with_a_bias_for_each_node)
print(f"the planted bug shows on {len(graph)} nodes, taken in the order {order}")

# %% [markdown]
# The paper's model gives this property up on purpose. Its learned $A$ is a weight, so it does not
# get renumbered along with the input, and tutorial 10 showed that shuffling the joints ruins it.
# That is a fair price when every sample has the same nodes, and node 5 is always a left hand. It is
# also why that model cannot be used on molecules, which each have a graph of their own.
#
# ## Label the club from two examples
#
# In *node classification* there is one graph, and each node has a label, but we are told only a few
# of them. We will tell the network the sides of the two leaders, and ask it for the other 32.
#
# The members have no features, so each gets a vector that says only who it is: $X = I$. The network
# has two layers, and each layer carries news across one edge:
#
# $$
# S = A \; \mathrm{ReLU}(A X W_1 + b_1) \; W_2 + b_2 .
# $$
#
# Row $i$ of $S$ holds the two class scores of member $i$. The loss looks only at the rows of the
# two leaders, so $dS$ is zero in every other row. The backward pass then spreads that gradient to
# their friends, and to their friends' friends.
#
# We train with the library's loop, `fit`. It takes a network, a list of *batches* and a loss. A
# batch is a pair of an input and its targets, and for each batch `fit` does what our own loops did:
# forward, loss, backward, and a step of Adam. One pass through the list is called an *epoch*.
# ([When a constraint pays](08_when_a_constraint_pays.py#one-loop-for-every-task) writes that loop
# out.) Our list has one batch, which is the whole graph. To say that a member's side is unknown, we
# leave that member's target all zeros, and the loss skips it.

# %%
known = [0, 33]
others = np.setdiff1d(range(n), known)
identity = np.eye(n)[:, :, None]  # (nodes, features, batch): the whole graph is one sample
T = np.zeros((n, 2, 1))  # (nodes, classes, batch)
T[known, side[known]] = 1


def two_layers(B, rng):
    A = nn.Fixed(graphs.kipf(B))
    return nn.Sequential(
        first=nn.GraphConv(A, 0.01 * rng.normal(size=(1, n, 8)), np.zeros(8)),
        relu=nn.ReLU(),
        second=nn.GraphConv(A, 0.3 * rng.normal(size=(1, 8, 2)), np.zeros(2)),
    )


def classify(B, seed):
    network = two_layers(B, np.random.default_rng(seed))
    fit(network, [(identity, T)], nn.SoftmaxCrossEntropy, epochs=100, rate=0.01)
    return network.forward(identity)[0][:, :, 0].argmax(axis=1)


loss = nn.SoftmaxCrossEntropy(T)
dS, _ = loss.backward(1.0, loss.forward(rng.normal(size=T.shape))[1])
assert dS[known].all() and not dS[others].any()
assert minigcn.check_gradients(two_layers(B, rng), rng.normal(size=(n, n, 1)), loss=loss).ok

# %% [markdown]
# As always we need controls. One has no edges. The other has the club's own graph with its members
# shuffled, so that it has the right shape but the wrong friendships.

# %%
accuracy = {"the friendships": [], "a shuffled graph": [], "no graph": []}
for seed in range(10):
    order = np.random.default_rng(seed).permutation(n)
    for name, graph in zip(accuracy, (B, B[order][:, order], 0 * B), strict=True):
        accuracy[name].append(np.mean((classify(graph, seed) == side)[others]))
for name, runs in accuracy.items():
    print(f"{name:17} {np.mean(runs):.0%} right (from {min(runs):.0%} to {max(runs):.0%})")

real, shuffled, none = map(np.mean, accuracy.values())
assert real > 0.85 and max(shuffled, none) < 0.65

predicted = classify(B, seed=0)
wrong = np.flatnonzero(predicted != side).tolist()
figure, ax = plt.subplots(figsize=(6, 4.4), layout="constrained")
draw(ax, predicted, f"predicted from the labels of 0 and 33; wrong: {wrong}")
show(figure, "The predicted sides follow the two clusters, with errors only at their border")

# %% [markdown]
# Two labels were enough, because in this club friends tend to take the same side. That tendency is
# called *homophily*, and this kind of network relies on it. [Tutorial 18](18_your_own_graph.py)
# shows what happens without it, and labels a real graph of citations between papers.
#
# ## What message passing cannot see
#
# Take a ring of six nodes, and two separate triangles. In both, every node has two neighbours. If
# all the nodes start with the same features, then each receives the same two messages, and so all
# of them still agree after the layer. That stays true after any number of layers, whatever the
# weights. The network cannot tell the two graphs apart, although one is connected and the other is
# not.

# %%
ring = nx.to_numpy_array(nx.cycle_graph(6))
triangles = np.kron(np.eye(2), 1 - np.eye(3))
alike, distinct = np.ones((6, 5)), rng.normal(size=(6, 5))

assert np.allclose(gcn_layer(ring, alike), gcn_layer(triangles, alike))
assert not np.allclose(gcn_layer(ring, distinct), gcn_layer(triangles, distinct))

# %% [markdown]
# The second assertion shows the way out, which is to give the nodes features that tell them apart,
# as we did for the club.
#
# ## What to take away
#
# - A message-passing layer makes a message on each edge, aggregates the messages at each node, and
#   updates the node. $A X W$ is such a layer, and so is its backward pass.
# - Renumbering the nodes should only renumber the output. A learned $A$ gives that up, in return
#   for knowing which node is which.
# - To learn from a few labelled nodes, run the whole graph forward, and take the loss on those
#   nodes alone.
#
# Try the [exercises](exercises/exercise_14_message_passing.py), then go on to [15. Frequencies and
# over-smoothing](15_spectral_filters.py).
