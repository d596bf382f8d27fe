# %% [markdown]
# # 9. The paper's experiment
#
# Every piece is built and checked. Now for the paper's question: does learning the graph beat using
# the skeleton, and do the constraints help? An *ablation* answers it by changing one piece at a
# time. Running one is easy. The skill is in knowing how much of it to believe.
#
# **You will learn**
#
# - how to run a fair comparison, and put an honest error bar on it;
# - what a learned graph can tell you, and what it cannot.
#
# ## The data
#
# The built-in set is synthetic, so its results say nothing about real people. To use the paper's
# recordings, get them as [data/README.md](../data/README.md) describes, and set one variable. The
# text below holds either way, since it leaves the verdicts to the code.

# %%
SBU_FOLDER = None  # <-- SET THIS to use SBU, for example "/path/to/sbu-mirror/data/SBU"

# %% [markdown]
# We want to recognise actions by people whom the model has never seen. So we hold out whole pairs
# of people, and not single clips: on SBU, its fifth official fold. Each clip becomes a signal as in
# tutorial 1, turned so that the two people stand along x. The library takes six chunks, and adds
# each joint's spread over time in x, y and z, which makes 21 features.

# %%
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots
from minigcn.experiments.actions import describe
from minigcn.experiments.recipes import make_recipe

data = minigcn.read_dataset(SBU_FOLDER) if SBU_FOLDER else minigcn.make_interactions(seed=0)

# `describe` gives (copies, clips, views, joints, features). We take no altered copy or view.
X = describe(data, make_recipe(views="none"))[0, :, 0]
y = np.array([clip.label for clip in data.clips])
pair = np.array([clip.group for clip in data.clips])

pairs = np.unique(pair)
held_out = data.official_folds[-1] if data.official_folds else pairs[len(pairs) * 4 // 5 :]
test = np.isin(pair, held_out)
print(f"{data.name}: {(~test).sum()} clips to train on, and {test.sum()} to test")
print(f"X is (clips, joints, features) = {X.shape}")
print(f"one test clip is worth {100 / test.sum():.2f} points of accuracy")

# %% [markdown]
# ## The ablation
#
# The paper compares three sources for the matrices $A_k$: the powers of the skeleton's own matrix
# (`hpm`, a handcrafted power map), the powers of one learned matrix (`lpm`, from tutorial 7), and
# $K$ matrices learned separately. We add a model with no graph at all, $A = I$.
#
# Everything else stays the same: features, filters, batches and epochs. And we keep more than the
# accuracy. For each seed, we record *which* test clips came out right.
#
# All train with Adam. *Weight decay* adds a small multiple of each weight to its gradient, which
# holds back overfitting. `sam_radius=0` turns off one of the library's refinements of that step.

# %%
methods = {
    "no graph": ("identity", "none"),
    "skeleton powers": ("hpm", "none"),
    "learned powers, stc": ("lpm", "stc"),
    "learned, none": ("learned", "none"),
    "learned, stc": ("learned", "stc"),
    "learned, sym+orth": ("learned", "sym+orth"),
    "learned, orth+stc": ("learned", "orth+stc"),
}
seeds = range(3)
training = {"epochs": 100, "weight_decay": 0.01, "sam_radius": 0}


def train(operator, constraint, seed):
    model = minigcn.GCNClassifier(
        operator, constraint, K=4, seed=seed, adjacency=data.layout.adjacency(), **training
    )
    return model.fit(X[~test], y[~test])


models, correct = {}, {}
for name, method in methods.items():
    models[name] = [train(*method, seed) for seed in seeds]
    correct[name] = np.array([model.predict(X[test]) == y[test] for model in models[name]])
    by_seed = "  ".join(f"{accuracy:6.1%}" for accuracy in correct[name].mean(axis=1))
    print(f"{name:20} mean {correct[name].mean():6.1%}   by seed {by_seed}")

# %% [markdown]
# You have written the forward and backward passes of those models yourself. Here is the last of
# them in plain NumPy, from its free matrices to its probabilities.

# %%
model = models["learned, orth+stc"][0]
params = {name: p.astype(float) for name, p in model.network_.params.items()}
signal = (X[test] - model.mean_) / model.deviation_  # scaled by the *training* clips


def log_softmax(z, axis):
    z = z - z.max(axis=axis, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=axis, keepdims=True))


def operators(A_hat, gamma=model.recipe.gamma):
    return np.exp(log_softmax(log_softmax(gamma * A_hat, axis=0), axis=1))  # orth+stc


def probabilities(A, W, readout):
    Y = sum(A_k @ signal @ W_k for A_k, W_k in zip(A, W, strict=True)) + params["conv1.b"]
    logits = np.maximum(Y, 0).reshape(len(Y), -1) @ readout + params["readout.b"]
    return np.exp(log_softmax(logits, axis=1))


A, W, readout = operators(params["conv1.A_hat"]), params["conv1.W"], params["readout.W"]
assert np.allclose(probabilities(A, W, readout), model.predict_proba(X[test]), atol=1e-4)

# %% [markdown]
# And the gradient that trained it agrees with a finite difference of our version, along a random
# direction as in tutorial 8. We check at a small $\gamma$, where there is a gradient to check.

# %%
rng = np.random.default_rng(0)
targets = (y[test][:, None] == model.classes_).astype(float)


def loss(A_hat):
    p = probabilities(operators(A_hat, gamma=5), W, readout)
    return -(targets * np.log(p)).sum() / len(p)


network = nn.Sequential(**model.network_.layers, loss=nn.SoftmaxCrossEntropy(targets.T))
model.network_.set_gamma(5)
_, cache = network.forward(signal.transpose(1, 2, 0).astype(float))  # the batch goes last
_, grads = network.backward(1.0, cache)
model.network_.set_gamma(model.recipe.gamma)

A_hat, D, h = params["conv1.A_hat"], rng.normal(size=A.shape), 1e-7
numerical = (loss(A_hat + h * D) - loss(A_hat - h * D)) / (2 * h)
assert np.isclose((grads["conv1.A_hat"] * D).sum(), numerical, rtol=1e-3, atol=1e-5)

# %% [markdown]
# ## How much of that table is noise?
#
# Two things in it were left to chance: the seeds, and the clips that happened to be in the test.
# Running more seeds shows only the first.
#
# For the second, let $c_i$ be 1 if test clip $i$ is labelled correctly, which happens with
# probability $p$, and 0 otherwise. Since $c_i^2 = c_i$, its variance is $p - p^2$. The accuracy is
# the mean of $N$ of these, and if they are independent, its standard deviation is
#
# $$
# \sqrt{\frac{p (1 - p)}{N}} .
# $$
#
# At $p = 0.95$ and the $N = 65$ clips of SBU's fifth fold, that is 2.7 points. Every entry of the
# paper's ablation is a multiple of $1/65$, so it is very likely one run on that fold. Neighbouring
# entries often differ by one clip.
#
# We can do better than that when comparing two methods, because both sat the same test. Take the
# difference clip by clip, $d_i = c_i - c'_i$. Its variance is
#
# $$
# \mathrm{Var}(d) = \mathrm{Var}(c) + \mathrm{Var}(c') - 2 \mathrm{Cov}(c, c') ,
# $$
#
# and the covariance is usually positive: a clip that is hard for one method is hard for the other.
#
# To take in seeds and clips together, use a **bootstrap**. We cannot rerun the experiment with new
# people, so we imitate it: draw seeds and clips again from those that we have, with replacement,
# and see how far the mean difference moves.

# %%
from minigcn.experiments.statistics import paired_difference


def interval(first, second, draws=4000):
    """The middle 95% of resampled differences in accuracy. Both inputs are (seeds, clips)."""
    d = first.astype(float) - second
    S, N = d.shape
    resampled = d[rng.integers(S, size=(draws, S, 1)), rng.integers(N, size=(draws, 1, N))]
    return np.quantile(resampled.mean(axis=(1, 2)), [0.025, 0.975])


baseline = correct["skeleton powers"]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for row, (name, hits) in enumerate(correct.items()):
    spread = row + np.linspace(-0.15, 0.15, len(hits))  # so that equal seeds do not hide each other
    left.plot(100 * hits.mean(axis=1), spread, "o", ms=4, color=plots.COLOURS[0])
    if hits is not baseline:
        (low, high), gain = 100 * interval(hits, baseline), 100 * (hits.mean() - baseline.mean())
        right.plot([low, high], [row, row], "-", gain, row, "o", color=plots.COLOURS[1])
        verdict = "better" if low > 0 else "worse" if high < 0 else "within noise"
        print(f"{name:20} {gain:+5.1f} points  [{low:+5.1f}, {high:+5.1f}]  {verdict}")
left.set(yticks=range(len(correct)), yticklabels=list(correct), ylim=(len(correct) - 0.5, -0.5))
left.set(xlabel="test accuracy of each seed, %", title=data.name)
right.set(xlabel="points gained, with a 95% interval", title="against skeleton powers")
right.axvline(0, color="0.6", lw=1, zorder=0)
show(figure, "Each method's accuracy by seed, and its gain over the skeleton with an interval")

library = paired_difference(hits, baseline)  # other random draws, so only nearly the same
assert np.allclose([low, high], [100 * library.low, 100 * library.high], atol=100 / test.sum())

# %% [markdown]
# An interval that crosses zero does not say that two methods are equal. It says that this
# experiment is too small to tell. Even these intervals are on the narrow side: three seeds are few,
# clips of the same people are not independent, and a bootstrap cannot imagine a disagreement that
# it never saw. Two methods that miss the very same clips get an interval of no width at all. And if
# you pick the best row *after* seeing the table, its luck is part of its score.
#
# Do not be surprised if the model with no graph keeps up. The readout sees every joint, so it can
# already weigh one person's foot against the other's torso, and a graph has to add to that. The
# synthetic clips are also easy enough to leave little room for a gain.
#
# On SBU, the paper reports 87.7% for the skeleton's powers, 93.8% for learned matrices with no
# constraint, and 98.5% with `orth+stc`, all at $K = 4$. [docs/results.md](../docs/results.md) has
# our full tables on SBU, and what they say about those gaps. `minigcn ablate` runs the whole grid.
#
# ## Reading a learned graph
#
# Here are the four matrices of the model that we took apart. A few large entries would wash out the
# rest, so the colours stop at 0.3.

# %%
figure = plots.operator_heatmaps(np.minimum(A, 0.3), data.layout.joints)
show(figure, "Four sparse learned matrices, with entries within and between the two people")

# %% [markdown]
# It is tempting to find a dark cell and tell a story: "the knee listens to the other person's
# hand". First ask what we could change without changing the model.
#
# **The order of the matrices.** The sum over $k$ does not care, if each $W_k$ moves with its $A_k$.
#
# **The order of the rows.** For a permutation matrix $P$,
#
# $$
# \mathrm{ReLU} \Big( \sum_k P A_k X W_k + b \Big)
# = P \cdot \mathrm{ReLU} \Big( \sum_k A_k X W_k + b \Big) ,
# $$
#
# since the bias is the same in every row and ReLU works entry by entry. The readout has its own
# weights for each row, so it can undo $P$. And the $P A_k$ are as orthogonal and as stochastic as
# before. Let us shuffle both.

# %%
K, n, _ = A.shape
order, rows = rng.permutation(K), rng.permutation(n)
shuffled = A[order][:, rows]
unshuffling_readout = readout.reshape(n, -1, readout.shape[1])[rows].reshape(readout.shape)

assert not np.allclose(shuffled, A)
assert np.allclose(
    probabilities(shuffled, W[order], unshuffling_readout), probabilities(A, W, readout)
)

# %% [markdown]
# A different picture, and exactly the same predictions. So with this readout **the names on the
# rows mean nothing**: a row is a slot that gathers some joints. The columns are real, because they
# multiply real joints. (Tutorial 4 could recover a whole graph because each node had its own label,
# which pinned the rows down.)
#
# So ask something that no shuffle changes: *which joints are gathered into the same slot?*
#
# $$
# T_{jl} = \sum_k \sum_i A_{kij} A_{kil} , \qquad \text{that is,} \qquad T = \sum_k A_k^\top A_k .
# $$
#
# It passes the test, since $(P A_k)^\top P A_k = A_k^\top P^\top P A_k = A_k^\top A_k$.


# %%
def together(A):
    return (A.mT @ A).sum(axis=0) * (1 - np.eye(n))  # without each joint's pairing with itself


assert np.allclose(together(shuffled), together(A))

trained = [model.operators_ for model in models["learned, orth+stc"]]
T = np.array([together(A) for A in trained])

figure, axes = plt.subplots(1, len(T), figsize=(11, 4.7), sharey=True, layout="compressed")
joints, limits = data.layout.joints, (0, np.quantile(T, 0.99))
for seed, ax in zip(seeds, axes, strict=True):
    image = plots.matrix(ax, T[seed], f"seed {seed}", joints, joints, limits=limits)
figure.colorbar(image, ax=axes, shrink=0.8, extend="max", label="T: gathered together")
show(figure, "Which joints are gathered together, for three seeds: a block for each person")

a, b = data.layout.people()
assert all(t[np.ix_(who, who)].mean() > 1.5 * t[np.ix_(a, b)].mean() for t in T for who in (a, b))

# %% [markdown]
# Now there is something to see: two dark blocks. This network never used the bones, and it has
# sorted the 30 joints into two people. Column $j$ of $\partial E / \partial A_k$ is linear in joint
# $j$'s features, so joints that move together get similar gradients, and end up in the same slots.
#
# That is not what tutorial 1 led us to expect. We hoped for links *between* the people, and there
# are some, but those within a person are stronger. The readout is left to compare the two. A
# learned graph is whatever lowers the loss, and need not be the one that we had in mind.
#
# ## Is it stable?
#
# A pattern is worth a story only if it comes back with another seed. Measure that by the
# correlation between two seeds, averaged over the pairs of seeds. To know what chance looks like,
# do the same for matrices that were never trained.


# %%
def agreement(arrays):
    return np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in combinations(arrays, 2)])


untrained = [operators(0.02 * rng.normal(size=A.shape)) for _ in seeds]
above = np.triu_indices(n, 1)  # T is symmetric: count each pair of joints once

scores = {}
for name, stacks in {"untrained": untrained, "trained": trained}.items():
    scores[name] = agreement(stacks), agreement([together(A)[above] for A in stacks])
    print(f"{name:10} entries of A agree {scores[name][0]:+.2f}, and of T {scores[name][1]:+.2f}")

assert abs(scores["trained"][0]) < 0.1
assert scores["trained"][1] > scores["untrained"][1] + 0.1

print("\nthe joints most often gathered together, over all seeds:")
for index in np.argsort(-T.mean(axis=0)[above])[:4]:
    print(f"  {joints[above[0][index]]} and {joints[above[1][index]]}")

# %% [markdown]
# Entry by entry, two trained graphs agree no more than two random ones do, just as the shuffle
# warned. The grouping of joints does carry over from seed to seed, in part. Treat that part as a
# finding, and the rest as the seed's handwriting.
#
# ## What to take away
#
# - Hold out people, change one thing at a time, and keep the result of every clip.
# - Compare methods clip by clip, and resample both seeds and clips. On 65 clips, a gap of a few
#   points is often noise.
# - Before you read a learned graph, find what could be shuffled without changing the model. Read
#   only what survives that, and a change of seed.
#
# Try the [exercises](exercises/09_the_experiment.py), then go on to
# [10. Beyond the paper: Sinkhorn](10_sinkhorn.py).
