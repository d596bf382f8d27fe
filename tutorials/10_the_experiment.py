# %% [markdown]
# # 10. The paper's experiment
#
# Every piece is now built and checked, so we can ask the paper's question: does it help to learn
# the graph? A high accuracy cannot answer that, because the same model might have done just as well
# without learning its graph. To find out, we train copies of the model that differ from it in one
# way only. Such a copy is called a *control*, and an experiment that removes one piece at a time is
# called an *ablation*.
#
# **You will learn**
#
# - which three controls a learned graph has to beat, and how to give each a fair chance;
# - how to put an honest error bar on the difference between two models;
# - why the model's last layer can hide everything that the graph does.
#
# ## Three sets of clips
#
# We need three sets, each acted by different people. The *training* clips set the weights. The
# *validation* clips are for our own choices, such as the learning rate. The *test* clips give the
# final scores, and nothing is ever chosen by them. All three are synthetic, so the scores here say
# nothing about real people.
#
# Each clip becomes a signal as in tutorial 1, after it is turned so that the two people stand along
# x. The library takes six chunks, and adds how much each joint varies over time in x, y and z,
# which makes 21 features for each joint.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots
from minigcn.models.recipes import make_recipe
from minigcn.skeletons.descriptors import describe
from minigcn.skeletons.layouts import SBU


def clips(seed, pairs):
    """X (clips, joints, features) and the labels, for so many new pairs of people."""
    data = minigcn.make_interactions(seed=seed, pairs=pairs)
    # `describe` can also make altered copies of each clip. We take only the clip as it is.
    X = describe(data, make_recipe(views="none"))[0, :, 0]
    return X, np.array([clip.label for clip in data.clips])


training, validation, (X_test, y_test) = clips(0, 15), clips(1, 15), clips(2, 40)
print(f"training {training[0].shape}, validation {validation[0].shape}, test {X_test.shape}")

# %% [markdown]
# ## The model and its three controls
#
# The model is the paper's layer, with $K = 2$ matrices under the constraint `orth+stc` from
# tutorial 7. Each control gives up one thing, and so answers one question. The model and its
# controls are called the *arms* of the experiment.
#
# | Control | Its matrices | The question that it answers |
# | --- | --- | --- |
# | frozen | the model's random start, never updated | Would any random graph do as well? |
# | skeleton | one and two steps of a walk on the bones | Would the graph of anatomy do as well? |
# | no graph | the identity, so that no joint sees another | Is a graph needed at all? |
#
# The paper calls the second a *handcrafted power map*, or `hpm`, because its matrices are the
# powers of a matrix that was made by hand.
#
# One more choice turns out to matter a great deal. After the convolution there is a row of numbers
# for each joint, and the *readout* has to turn them into a score for each class. So far we have
# *flattened* the rows into one long vector. The alternative is to *pool* them: for each filter,
# keep only its largest response over all the joints. The backward pass of pooling is a gate, like
# that of ReLU. A small change to any joint but the largest leaves the maximum as it is, so that one
# joint gets the whole gradient, and the others get zero. We will run the whole experiment with each
# readout, and the code calls them `flatten` and `max`.
#
# A *recipe* is the library's record of all the settings of a model. We take the one named `pooled`,
# and make it narrow, with only four filters, so that the graph has work to do. `GCNClassifier`
# builds the network that a recipe describes, and its method `fit` trains that with Adam. Unlike our
# own loops, it does not use all the clips in every step. It shuffles them, and takes one step for
# each small batch in turn.

# %%
arms = {
    "learned": {},
    "frozen": {"operator_rate": 0},  # the learning rate of Â
    "skeleton": {"operator": "hpm", "constraint": "none", "adjacency": SBU.adjacency()},
    "no graph": {"operator": "identity"},
}
narrow = make_recipe("pooled", constraint="orth+stc", K=2, filters=4, operator_rate=0.1)


def train(arm, readout, rate, seed):
    recipe = make_recipe(narrow, readout=readout, rate=rate)
    return minigcn.GCNClassifier(recipe=recipe, seed=seed, **arms[arm]).fit(*training)


# %% [markdown]
# ## Give every control its best chance
#
# The easiest way to win a comparison unfairly is to tune your own model, and to let the controls
# borrow its settings. The setting that matters most is the learning rate. So every arm of the
# experiment tries the same few rates, and keeps the one that does best on the validation clips.

# %%
candidates = {"max": (0.03, 0.06, 0.12, 0.24), "flatten": (0.003, 0.01, 0.03)}

best_rate = {}
for readout, rates in candidates.items():
    for arm in arms:
        scores = [train(arm, readout, rate, seed=100).score(*validation) for rate in rates]
        best_rate[readout, arm] = rates[np.argmax(scores)]
    print(f"{readout:8}", {arm: best_rate[readout, arm] for arm in arms})

# %% [markdown]
# ## Run it
#
# A *seed* fixes the random numbers of a run: the starting weights, and the order of the clips. One
# seed can be lucky, so each arm is trained with five. For every run we record *which* test clips it
# labels correctly, and not only how many, because the error bars will need that.

# %%
models, correct = {}, {}
for (readout, arm), rate in best_rate.items():
    runs = models[readout, arm] = [train(arm, readout, rate, seed) for seed in range(5)]
    hits = correct[readout, arm] = np.array([run.predict(X_test) == y_test for run in runs])
    by_seed = " ".join(f"{accuracy:6.1%}" for accuracy in hits.mean(axis=1))
    print(f"{readout:8} {arm:9} mean {hits.mean():6.1%}   by seed {by_seed}")

# %% [markdown]
# ## How much of that table is noise?
#
# Two things in it were left to chance: the seeds, and the clips that happened to be in the test.
# Running more seeds shows only the first.
#
# For the second, let $c_i$ be 1 if test clip $i$ is labelled correctly, which happens with
# probability $p$, and 0 otherwise. The variance of $c_i$ is the mean of its square less the square
# of its mean. Since $c_i^2 = c_i$, that is $p - p^2$. The accuracy is the mean of $N$ of these. If
# they are independent, their variances add, so their sum has variance $N p (1 - p)$. Dividing the
# sum by $N$ divides its variance by $N^2$, and the square root of that is the accuracy's standard
# deviation:
#
# $$
# \sqrt{\frac{p (1 - p)}{N}} .
# $$
#
# At $p = 0.9$, that is 1.2 percentage points for our 640 test clips. For a test of 65 clips, a
# common size in this field, it is 3.7 points.
#
# We can do better than that when we compare two models, because both sat the same test. Take the
# difference clip by clip, $d_i = c_i - c'_i$. A clip that is hard for one model is usually hard for
# the other, and then it adds nothing to the difference. This is called a *paired* comparison.
#
# To take in seeds and clips together, we use a *bootstrap*. We imitate a new experiment by drawing
# seeds and clips at random from those that we have, allowing the same one to be drawn twice. Doing
# that many times shows how far the mean difference could move. The range that holds the middle 95%
# of the results is our *interval*.

# %%
from minigcn.experiments.statistics import paired_difference

rng = np.random.default_rng(0)


def interval(first, second, draws=1000):
    """The middle 95% of resampled differences in accuracy. Both inputs are (seeds, clips)."""
    d = first.astype(float) - second
    S, N = d.shape
    resampled = d[rng.integers(S, size=(draws, S, 1)), rng.integers(N, size=(draws, 1, N))]
    return np.quantile(resampled.mean(axis=(1, 2)), [0.025, 0.975])


figure, axes = plt.subplots(2, 2, figsize=(8, 4.6), sharex="col", sharey=True, layout="constrained")
lead = {}
for (left, right), readout in zip(axes, candidates, strict=True):
    learned = correct[readout, "learned"]
    for row, arm in enumerate(arms):
        hits = correct[readout, arm]
        left.plot(100 * hits.mean(axis=1), row + np.linspace(-0.2, 0.2, 5), "o", ms=4, color="0.3")
        if arm != "learned":
            low, high = 100 * interval(learned, hits)
            gain = lead[readout, arm] = 100 * (learned.mean() - hits.mean())
            right.plot([low, high], [row, row], "-", gain, row, "o", color=plots.COLOURS[1])
            verdict = "better" if low > 0 else "worse" if high < 0 else "within noise"
            print(f"{readout:8} against {arm:9} {gain:+5.1f} [{low:+5.1f}, {high:+5.1f}] {verdict}")
    left.set(yticks=range(4), yticklabels=list(arms), ylim=(3.5, -0.5), title=f"readout: {readout}")
    right.axvline(0, color="0.6", lw=1, zorder=0)
left.set_xlabel("test accuracy of each seed (%)")
right.set_xlabel("the learned graph's lead (points), 95% interval")
show(
    figure, "With pooling the learned graph leads its controls. With flattening all four are close"
)

library = paired_difference(learned, hits)  # other random draws, so only nearly the same
assert np.allclose([low, high], [100 * library.low, 100 * library.high], atol=0.5)
assert all(lead["max", arm] > max(lead["flatten", arm], 0) for arm in list(arms)[1:])

# %% [markdown]
# Read the top row of the figure first. With pooling, the learned graph is ahead of all three
# controls. Its lead over the skeleton and over no graph is large. Its lead over the frozen graph is
# small, with an interval that nearly touches zero, and the frozen arm chose the highest rate that
# we offered, so it might do better still. A random graph is a strong control, and one that is often
# left out.
#
# Now read the bottom row. With flattening, the four arms cannot be told apart. Had we run only that
# half of the experiment, we would have concluded that the graph does not matter.
#
# An interval that crosses zero does not say that two models are equal. It says that this experiment
# is too small to tell them apart. Even these intervals are on the narrow side, because five seeds
# are few, and clips of the same people are not independent.
#
# ## Why flattening hides the graph
#
# Leave out the ReLU for a moment, and take one matrix. A flattening readout has a weight $V_{ic}$
# for every joint $i$ and filter $c$, so the score of a class is
#
# $$
# S = \sum_{i,c} V_{ic} \, (A X W)_{ic}
# = \sum_{j,c} \Big( \sum_i A_{ij} V_{ic} \Big) (X W)_{jc}
# = \sum_{j,c} (A^\top V)_{jc} \, (X W)_{jc} .
# $$
#
# The right side is a model with *no graph*, whose readout weights are $A^\top V$. So whatever
# mixing of joints $A$ could do, the readout can do by itself. The ReLU between them makes this
# inexact, but the figure shows that little is left over.

# %%
x, A = X_test[0], models["flatten", "learned"][0].operators_[0]
W, V = rng.normal(size=(21, 4)), rng.normal(size=(30, 4))
assert np.isclose((V * (A @ x @ W)).sum(), ((A.T @ V) * (x @ W)).sum())

for readout in candidates:
    size = models[readout, "no graph"][0].network_.params["readout.W"].size
    print(f"{readout:8} the readout has {size} weights")

# %% [markdown]
# A pooling readout has no weights that belong to a joint. It learns that *some* joint excited a
# filter, and never which one. With no graph, each joint is filtered alone, so nothing in the model
# can compare one person's hand with the other person's head. We can even deal the joints out in a
# random order, and that model does not notice. The model with a learned graph does, because its
# graph is the one place where it keeps what it knows about particular joints.

# %%
dealt = X_test[:, rng.permutation(30)]
for arm in ("no graph", "learned"):
    model = models["max", arm][0]
    before, after = model.score(X_test, y_test), model.score(dealt, y_test)
    print(f"{arm:9} {before:.1%} with the joints in order, and {after:.1%} with them shuffled")
    assert (after == before) if arm == "no graph" else (after < before - 0.2)

# %% [markdown]
# ## It is your model
#
# Apart from the pooling, you have written the forward and backward passes of all those models
# yourself. To make sure, here is the pooled one in plain NumPy, from its free matrices to its
# probabilities. Its gradient must also agree with a finite difference of our version, along a
# random direction $D$ as in tutorial 4. We check that at a small $\gamma$, where there is a
# gradient to check.

# %%
from scipy.special import log_softmax

model = models["max", "learned"][0]
params = {name: p.astype(float) for name, p in model.network_.params.items()}
signal = (X_test[:20] - model.mean_) / model.deviation_  # scaled by the *training* clips
targets = (y_test[:20, None] == model.classes_).astype(float)


def log_probabilities(A_hat, gamma):
    A = np.exp(log_softmax(log_softmax(gamma * A_hat, axis=0), axis=1))  # orth+stc
    Y = sum(A[k] @ signal @ params["conv1.W"][k] for k in range(len(A))) + params["conv1.b"]
    pooled = np.maximum(Y, 0).max(axis=1)  # the largest response of each filter
    return log_softmax(pooled @ params["readout.W"] + params["readout.b"], axis=1)


A_hat = params["conv1.A_hat"]
ours = np.exp(log_probabilities(A_hat, model.recipe.gamma))
assert np.allclose(ours, model.predict_proba(X_test[:20]), atol=1e-4)

network = nn.Sequential(**model.network_.layers, loss=nn.SoftmaxCrossEntropy(targets.T))
model.network_.set_gamma(5)
_, cache = network.forward(signal.transpose(1, 2, 0).astype(float))  # the batch goes last
_, grads = network.backward(1.0, cache)
model.network_.set_gamma(model.recipe.gamma)

D, h = rng.normal(size=A_hat.shape), 1e-7
up, down = (-(targets * log_probabilities(A_hat + step * D, 5)).sum() / 20 for step in (h, -h))
assert np.isclose((grads["conv1.A_hat"] * D).sum(), (up - down) / (2 * h), rtol=1e-3, atol=1e-5)

# %% [markdown]
# ## How far does the result reach?
#
# We have shown that learning the graph helps *this* network on *these* synthetic clips. We chose
# the narrow network, on other synthetic clips, because it shows the effect clearly. With more
# filters, a control has room to make up for its poor graph. With `filters=8` the learned graph
# still leads all three, but its lead over no graph falls to about two points. With `filters=16` it
# cannot be told from the skeleton or from no graph. And with four filters pooled by their mean, in
# place of their maximum, it falls well *behind* those two. (If you try these, expect the assertions
# about the lead to fail.) Notice too that the flattening models are as accurate as the best pooled
# one. A learned graph buys that accuracy with far fewer weights in the readout, but it has weights
# of its own.
#
# On real recordings the question has to be asked afresh, and one command asks it. It runs the same
# four arms, though at one shared learning rate:
#
# ```sh
# minigcn compare YOUR_DATA --recipe pooled
# ```
#
# The manual has [its answers on real data sets](../docs/results.md).
#
# ## The paper's recipe on SBU
#
# The paper's own experiment is on SBU: 282 real clips of two people, in five folds. The recipe
# `paper` is as near to its set-up as we could get. It has `orth+stc` with $K = 4$, a flattening
# readout, and 2,700 epochs of descent with momentum. Once you have
# [the recordings](../data/README.md) in a folder `sbu`, run these lines in a new cell. They train
# the paper's model and its three controls on four folds, and test them on the fifth.
#
# ```python
# known, unseen = minigcn.split(minigcn.read_dataset("sbu"), fold=5)
# controls = {
#     "learned": {},
#     "frozen": {"operator_rate": 0},
#     "skeleton": {"operator": "hpm", "constraint": "none"},
#     "no graph": {"operator": "identity"},
# }
# for name, change in controls.items():
#     model = minigcn.ActionModel(recipe="paper", seed=0, **change).fit(known)
#     print(f"{name:9} {model.score(unseen):.1%} of {len(unseen.clips)} clips")
# ```
#
# We got 96.9% for the learned graph, 92.3% frozen, 95.4% for the skeleton and 98.5% with no graph.
# The paper reports 98.5% for its model. Before you rank them, notice that one of the 65 clips is
# worth 1.5 points, and that this is a single seed. So the run shows that the recipe comes near the
# paper's accuracy, but not that the graph is the reason: with a flattening readout, we should not
# expect it to. The manual repeats [the paper's whole table](../docs/results.md) with error bars.
#
# ## What to take away
#
# - A learned graph has three controls to beat: a frozen random graph, the skeleton, and no graph.
# - Tune every control as carefully as the model, on validation data. Use the test data once.
# - Compare models clip by clip, and resample both the seeds and the clips.
# - A flattening readout can do a graph's work itself. A pooling readout leaves that work to the
#   graph, which is where learning the graph pays.
#
# Try the [exercises](exercises/exercise_10_the_experiment.py), then go on to [11. Beyond the paper:
# Sinkhorn](11_sinkhorn.py). You are also ready for [the assignment](assignment/README.md), in which
# you write this whole model yourself.
