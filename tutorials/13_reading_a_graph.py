# %% [markdown]
# # 13. Reading a learned graph
#
# A learned matrix can be drawn as a *heatmap*, a picture with one coloured cell for each entry. It
# is tempting to find a dark cell and tell a story about it: "the hand listens to the head". But
# every trained matrix has dark cells, even one that has learned nothing. This tutorial is about
# when the story is true. It needs tutorials 4, 5 and 10.
#
# **You will learn**
#
# - why the rows of the paper's matrices belong to no joint, and how one extra term repairs that;
# - how to test a way of reading graphs, on data in which we know the answer;
# - four checks that a heatmap must pass before you trust it.
#
# ## Plant some links
#
# We make a synthetic task on the 15 joints of one body. Every joint has six features of pure noise.
# There are four classes, and in each class one pair of joints has *nearly the same* noise, as if
# the two moved together. We call that pair the class's *planted link*.
#
# Taken alone, a joint looks the same in every class. A model can beat a guess only by bringing the
# right two joints together, and none of our pairs is joined by a bone.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import plots
from minigcn.experiments.controls import CONTROLS
from minigcn.skeletons.layouts import SBU_PERSON
from minigcn.skeletons.synthetic import make_pairs

joints, n = SBU_PERSON.joints, 15
links = [
    ("left_hand", "right_hand"),
    ("head", "left_knee"),
    ("left_elbow", "right_foot"),
    ("right_elbow", "left_foot"),
]
pairs = [(joints.index(a), joints.index(b)) for a, b in links]

X, y = make_pairs(pairs, samples=4000, nodes=n, seed=0)
X, y, X_test, y_test = X[:3000], y[:3000], X[3000:], y[3000:]


def train(seed, labels=y, **settings):
    return minigcn.GCNClassifier(recipe="readable", seed=seed, **settings).fit(X, labels)


def draw(named):
    """Heatmaps side by side, with a ring around each planted link."""
    figure, axes = plt.subplots(1, len(named), figsize=(9, 4), sharey=True, layout="compressed")
    for ax, (title, A) in zip(axes, named.items(), strict=True):
        image = plots.matrix(ax, A, title, joints, joints, limits=(0, 1), xlabel="from joint j")
        ends = np.array(pairs + [pair[::-1] for pair in pairs]).T
        ax.plot(*ends, "o", ms=11, mfc="none", mec=plots.COLOURS[1])
    axes[0].set_ylabel("row i")
    figure.colorbar(image, ax=axes, shrink=0.7, label="weight")
    return figure


# %% [markdown]
# ## A good model with a misleading picture
#
# We begin with the paper's layer, $\mathrm{ReLU}(A X W + b)$, and a flattening readout. It has one
# matrix, under the constraint `rows`. That is tutorial 5's softmax taken along each row, so that
# each row holds the weights of a mean. We train it twice, with different seeds.

# %%
plain = [train(seed, self_term=False) for seed in range(2)]
print("test accuracy:", *(f"{model.score(X_test, y_test):.1%}" for model in plain))

figure = draw({f"seed {seed}": model.operators_[0] for seed, model in enumerate(plain)})
show(figure, "Two trained matrices whose dark cells miss the planted links, and differ by seed")
assert all(model.score(X_test, y_test) > 0.6 for model in plain)

# %% [markdown]
# Both models do far better than a guess, which would get 25%. Yet most of their dark cells lie
# outside the rings that mark the planted links, and the two pictures disagree with each other.
#
# To see why, let $P$ be a *permutation matrix*: the identity with its rows shuffled, so that $P A$
# is $A$ with its rows shuffled. The bias is the same in every row, and ReLU works entry by entry,
# so
#
# $$
# \mathrm{ReLU}(P A X W + b) = P \, \mathrm{ReLU}(A X W + b) .
# $$
#
# Shuffling the rows of $A$ only shuffles the rows of the layer's output. A flattening readout can
# undo that by shuffling its own weights, and a pooling readout does not even notice. Let us try it.


# %%
def scores(model, A, V):
    """The model's class scores on the test samples, with this matrix and this readout."""
    params, signal = model.network_.params, (X_test - model.mean_) / model.deviation_
    H = np.maximum(A @ signal @ params["conv1.W"][0] + params["conv1.b"], 0)
    return H.reshape(len(H), -1) @ V.reshape(-1, 4) + params["readout.b"]


model, order = plain[0], np.random.default_rng(0).permutation(n)
A, V = model.operators_[0], model.network_.params["readout.W"].reshape(n, -1, 4)

assert np.array_equal(scores(model, A, V).argmax(axis=1), model.predict(X_test))
assert np.allclose(scores(model, A[order], V[order]), scores(model, A, V), atol=1e-3)

# %% [markdown]
# That is a different picture with the same predictions. So in this model **the names on the rows
# mean nothing**. A row is only a slot that gathers some joints, and the seed decides which slot
# gathers what. The columns are real, because they multiply real joints. (Tutorial 4 could recover a
# whole graph because each node had a label of its own, which pinned the rows down.)
#
# We can still ask something that no shuffle changes: which joints are gathered into the *same*
# slot? Joints $j$ and $l$ score highly if some row gives weight to both:
#
# $$
# T_{jl} = \sum_i A_{ij} A_{il} , \qquad \text{that is,} \qquad T = A^\top A .
# $$
#
# Since $P^\top P = I$, we have $(P A)^\top P A = A^\top A$, so $T$ is the same for every shuffle.


# %%
def strongest(M, count=4):
    """The pairs of different joints with the largest entries in M + Mᵀ."""
    largest = np.argsort(-np.triu(M + M.T, 1), axis=None)[:count]
    return {frozenset(divmod(int(at), n)) for at in largest}


def found(M):
    """How many of the four strongest pairs are planted links."""
    return len(strongest(M) & set(map(frozenset, pairs)))


for seed, model in enumerate(plain):
    A = model.operators_[0]
    print(f"seed {seed}: A shows {found(A)} of the 4 links, and AᵀA shows {found(A.T @ A)}")
    assert found(A.T @ A) > found(A)

# %% [markdown]
# ## Tie each row to its joint
#
# There is a more direct cure. Give the layer a *self term*, in which each joint filters its own
# features with weights $W_0$:
#
# $$
# Y = X W_0 + A X W_1 + b .
# $$
#
# Row $i$ of $A X$ is now added to joint $i$'s own signal. Shuffling the rows of $A$ would add it to
# some other joint, and change the result. So $A_{ij}$ really is what joint $i$ takes from joint
# $j$. The recipe `readable` has this term.
#
# We train it with two seeds. We also train it on *shuffled labels*, which are dealt out to the
# samples at random, so that there is nothing to find.

# %%
tied = [train(seed) for seed in range(2)]
nonsense = train(0, labels=np.random.default_rng(0).permutation(y))

named = {"seed 0": tied[0], "seed 1": tied[1], "shuffled labels": nonsense}
for name, model in named.items():
    accuracy, A = model.score(X_test, y_test), model.operators_[0]
    print(f"{name:16} accuracy {accuracy:6.1%}, links found {found(A)} of 4")

figure = draw({name: model.operators_[0] for name, model in named.items()})
show(figure, "With a self term both seeds find the planted links. With shuffled labels none does")
assert [found(model.operators_[0]) for model in tied] == [4, 4]
assert found(nonsense.operators_[0]) < 2

# %% [markdown]
# Now the rings are filled. A link may appear in either direction or in both, since it is enough for
# one joint of a pair to listen to the other.
#
# ## Four checks for a heatmap
#
# With real recordings there are no rings to compare with. These checks need none.
#
# **1. Does the graph matter?** If the model does as well without learning its graph, then the
# heatmap shows something that the model does not need. So compare it with the controls of tutorial
# 10.

# %%
for name, settings in CONTROLS.items():
    bones = SBU_PERSON.adjacency() if name == "skeleton" else None
    accuracy = train(0, adjacency=bones, **settings).score(X_test, y_test)
    print(f"{name:9} {accuracy:.1%}")
    assert accuracy < tied[0].score(X_test, y_test) - 0.2

# %% [markdown]
# All three are far below the model that learns its graph, so here the graph does matter.
#
# **2. Does the pattern come back with another seed?** We measure that by the *correlation* between
# the entries of two matrices, which is 1 if they rise and fall together, and near 0 if they are
# unrelated.
#
# **3. Does it go away when the labels are shuffled?** A pattern that survives comes from the inputs
# or from the method of training, and says nothing about the classes.


# %%
def agreement(first, second):
    A, B = first.operators_[0], second.operators_[0]
    above = np.triu_indices(n, 1)  # each pair of joints once, whichever way its link points
    return np.corrcoef((A + A.T)[above], (B + B.T)[above])[0, 1]


print(f"two seeds, without a self term  {agreement(*plain):+.2f}")
print(f"two seeds, with a self term     {agreement(*tied):+.2f}")
print(f"true against shuffled labels    {agreement(tied[0], nonsense):+.2f}")
assert agreement(*tied) > 0.5 > max(agreement(*plain), agreement(tied[0], nonsense))

# %% [markdown]
# With a self term, the two seeds agree almost perfectly, and the model trained on shuffled labels
# has nothing in common with the one trained on true labels, so both checks are passed. Without a
# self term, the pictures fail the second check.
#
# **4. Does the model suffer when the link is removed?** A large weight may carry a signal that
# later layers ignore. The direct test is to set the link to zero, and to watch the model's output.
# `minigcn.explain` does that, and reports for each class how much of the evidence for that class is
# lost. The *evidence* is how much higher the logarithm of a class's probability is on that class's
# own samples than on the others. The report thus tells us *which class* needs a link, as a heatmap
# cannot.

# %%
explanation = minigcn.explain(tied[0], X_test, y_test)
for label, ranked in explanation.links.items():
    to, source, loss = ranked[0]
    print(f"class {label} loses most ({loss:.1f}) without {joints[source]} → {joints[to]}")
    assert {to, source} == set(pairs[label])

# %% [markdown]
# Even a link that passes all four checks is a fact about the *model*. It says that this model uses
# those two joints together. It does not say that one joint causes the other to move, or that no
# other pair would have served as well.
#
# ## What to take away
#
# - Before you read a learned graph, find out what could be shuffled without changing the model.
#   Without a self term the rows can be, and then only $A^\top A$ can be read.
# - Try your way of reading on planted links first, where you know the answer.
# - Trust a heatmap if the model beats its controls, the pattern returns with a new seed, it
#   vanishes with shuffled labels, and removing a link hurts.
#
# The manual applies these checks to [real recordings](../docs/results.md).
#
# Try the [exercises](exercises/exercise_13_reading_a_graph.py), then go on to [14. Message
# passing](14_message_passing.py).
