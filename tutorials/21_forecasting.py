# %% [markdown]
# # 21. Forecasting
#
# A jam on a motorway spreads from one sensor to the next, and rain reaches one weather station
# before another. If we knew who leads whom, we could see a few minutes into the future. This is
# the task on which a learned graph has done best on real data. We build a small forecaster from
# the paper's layer, and then try hard to catch it cheating. It needs tutorials 4 and 5.
#
# **You will learn**
#
# - how to cut a table into windows, and why it must be split by time;
# - which controls a forecast has to beat;
# - why the graph's start matters;
# - how filling a gap can leak the future, and why a large entry of $A$ is not yet a link.
#
# ## A ring road
#
# Our synthetic road has 30 sensors. Each keeps some of its own last reading, takes some of what
# the sensor before it read two steps ago, and adds noise. The columns are shuffled, so their order
# tells us nothing.

# %%
from copy import deepcopy

import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots
from minigcn.constraints.composition import within
from minigcn.training import fit

rng, n, rows = np.random.default_rng(0), 30, 500
ring = rng.permutation(n)
leader = np.roll(ring, 1)[np.argsort(ring)]  # leader[i] is the sensor before sensor i
table = rng.normal(size=(rows, n))
for t in range(2, rows):
    table[t] += 0.4 * table[t - 1] + 0.5 * table[t - 2, leader]

figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
for i, colour in zip((leader[0], 0), plots.COLOURS, strict=False):
    ax.plot(table[100:160, i], ".-", color=colour, label=f"sensor {i}")
ax.set(xlabel="step", ylabel="reading", title=f"sensor {leader[0]} leads sensor 0 by two steps")
ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
show(figure, "Two noisy series, of which the second loosely follows the first")

# %% [markdown]
# ## Windows
#
# At each time $t$, the input $X$ has a row for each node, which holds its last $L$ readings. That
# is a graph signal like any other, with the past as its features. The target is the *change* to
# the next row. A network whose output is 0 then forecasts "the same as now", which is a sensible
# place to start.
#
# Windows that are close in time share most of their rows, so a random split would put near copies
# of the test windows into the training set. We split by time instead. The first 70% of the rows
# train, the next 10% choose the epoch, and the last 20% are looked at only to report the error.

# %%
L = 4


def windows(table, start, stop):
    """X (n, L, N) and the change Y (n, 1, N), for the rows from `start` to `stop` as targets."""
    t = np.arange(max(start, L), stop) - 1  # the last row that each forecast may see
    X = np.stack([table[t - d].T for d in range(L)], axis=1)
    return X, (table[t + 1] - table[t]).T[:, None]


def split(table):
    return windows(table, 0, 350), windows(table, 350, 400), windows(table, 400, rows)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


train, validation, test = split(table)
print("X:", train[0].shape, " Y:", train[1].shape)
print(f"the last value has an error of {rms(test[1]):.3f}")

# %% [markdown]
# The noise has a deviation of 1, so no honest forecast can get much below that.
#
# ## The paper's layer
#
# One convolution with one filter is enough for this road:
#
# $$Y = X W_0 + A X W_1.$$
#
# $W_0$ weighs a node's own past, and `WithSelf` provides that term. $AX$ is the past of whoever
# the node listens to, and $W_1$ picks the delay. We give $A$ the constraint `rows`, so each node
# takes a weighted mean of the others, and `within` keeps its diagonal empty.
#
# A learned graph must beat its controls, and they get the same training. With no graph, each node
# has only its own past. The true graph shows the best that we can hope for. A free matrix shows
# what the constraint adds, if it starts from the same $A$ and gets the rate that suits it.

# %%
others = 1 - np.eye(n)
rows_only = within("rows", others)


def trained(source, parts):
    """The test error and the A of a layer with this source, at the rate that validates best."""
    (X, Y), validation, test = parts
    batches, tried = [(X[..., k::10], Y[..., k::10]) for k in range(10)], {}
    for rate in (0.003, 0.01, 0.03, 0.1) if source.params else (None,):
        layer = nn.GraphConv(nn.WithSelf(deepcopy(source)), np.zeros((2, L, 1)), np.zeros(1))
        settings = {"epochs": 30, "rate": 0.02, "operator_rate": rate}
        history = fit(layer, batches, nn.SquaredError, validation=[validation], **settings)
        tried[min(history["validation"])] = layer
    best = tried[min(tried)]
    return rms(best.forward(test[0])[0] - test[1]), best.operators.forward()[0][1]


parts, truth = (train, validation, test), np.eye(n)[leader][None]
sources = {
    "no graph": nn.Fixed(0 * truth),
    "the true graph": nn.Fixed(truth),
    "a free matrix": nn.Learned(others[None] / (n - 1), within("none", others)),
    "rows, from a flat start": nn.Learned(np.zeros((1, n, n)), rows_only),
}
errors = {name: trained(source, parts)[0] for name, source in sources.items()}
for name, error in errors.items():
    print(f"{name:24} {error:.3f}")
assert errors["the true graph"] < errors["rows, from a flat start"] < errors["a free matrix"]

# %% [markdown]
# The graph is worth having, and the constraint helps to learn it. A free matrix has 870 entries to
# fit from 350 rows, and it uses the wrong ones to fit noise. Under `rows`, whatever weight the
# leader gains is taken from all the others, so they fade together. That is the lesson of tutorial
# 8 again: a constraint pays when it is true and the samples are few.
#
# ## A better start
#
# We need not start from nothing. The correlation of node $i$ with node $j$'s earlier readings
# already hints at who leads. Take the largest over the delays, standardise each row, and use twice
# that as $\hat A$. Only the training rows may go into it.
#
# A good start brings a new duty. Perhaps it does all the work, and the learning none. So the start
# itself, frozen, becomes another control.

# %%
X, Y = train
following = X[:, 0] + Y[:, 0]  # the next readings themselves
leads = np.max([np.corrcoef(following, X[:, d])[:n, n:] for d in range(L)], axis=0)
leads -= leads.mean(axis=1, keepdims=True, where=others > 0)
start = 2 * leads[None] / leads.std(axis=1, keepdims=True, where=others > 0)

errors["the start, frozen"], _ = trained(nn.Fixed(rows_only.forward(start)[0]), parts)
errors["rows, from that start"], A = trained(nn.Learned(start, rows_only), parts)
for name in list(errors)[-2:]:
    print(f"{name:24} {errors[name]:.3f}")
print(f"{np.sum(A.argmax(axis=1) == leader)} of {n} sensors take most from their true leader")
assert all(errors[name] < 1.01 * errors["the true graph"] for name in list(errors)[-2:])
assert (A.argmax(axis=1) == leader).all()

figure, axes = plt.subplots(1, 2, figsize=(8.6, 4.6), layout="constrained")
for ax, order, title in zip(axes, (np.arange(n), ring), ("the table", "the road"), strict=True):
    ax.imshow(A[order][:, order], cmap="Blues", vmin=0, vmax=1)
    ax.set(title=f"A in the order of {title}", xlabel="from sensor", ylabel="to sensor")
    ax.set_xticks(range(n), order, fontsize=7, rotation=90)
    ax.set_yticks(range(n), order, fontsize=7)
show(figure, "The learned matrix looks scattered, but in the road's order it is one line")

# %% [markdown]
# That is as good as the true graph. But the frozen start already has the gain, and learning adds
# nothing here. On real traffic it adds about 1%. Without this control, we would have given the
# learning all the credit.
#
# ## A leak through the gaps
#
# Real tables have gaps, and it is tempting to draw a straight line across each one before doing
# anything else. Let us try that on *random walks*, where each step is pure noise. Nothing can
# forecast a walk better than its last value does, so any gain must be cheating.

# %%
walks = rng.normal(size=(rows, n)).cumsum(axis=0)
known = rng.random(walks.shape) < 0.4  # so most cells are gaps
known[0] = True
steps = np.arange(rows)
latest = np.maximum.accumulate(known * steps[:, None])  # the last known row, for each cell
fillings = {
    "a line across the gap": np.transpose(
        [np.interp(steps, steps[k], x[k]) for x, k in zip(walks.T, known.T, strict=True)]
    ),
    "the last known value": np.take_along_axis(walks, latest, axis=0),
}
ratios = []
for name, filled in fillings.items():
    cut = [(X - X[:, :1], Y) for X, Y in split(filled)]  # a walk's level says nothing
    ratios.append(trained(sources["no graph"], cut)[0] / rms(cut[2][1]))
    print(f"gaps filled with {name}: {ratios[-1]:.3f} of the last value's error")
assert ratios[0] < 0.96 and abs(ratios[1] - 1) < 0.005

# %% [markdown]
# The line across a gap points at the next known value, so the filled cell has told the model
# where the walk is going. In use, that value would not exist yet. The rule is the same for gaps,
# means, deviations and the graph's start: *no later row may inform an earlier forecast*.
#
# ## The whole recipe
#
# `Forecaster` follows that rule, and adds what real tables need: times, gaps, units, several rows
# ahead, a second matrix and a hidden layer. It trains all the controls too, and its forecast uses
# whichever method wins on the validation rows.

# %%
model = minigcn.Forecaster(lags=L, horizon=1).fit(table)
for name, error in model.errors_.items():
    print(f"{name:18} {error:.3f}", "  <- used" * (name == model.method_))
print("the next row begins", model.predict(table)[0, :4].round(2))

found = {(link["from"], link["to"], link["delay"]) for link in model.links_.edges}
print(f"{len(found)} links, such as", model.links_.edges[0])
assert found == {(leader[i], i, 2) for i in range(n)}

# %% [markdown]
# It has found every link of the road, with its direction and its delay, and no other.
#
# ## A large entry is not yet a link
#
# Each row of $A$ must sum to 1, even if nobody leads that node. So `operators_` is never empty,
# whatever the data. Give it the random walks, which have nothing to do with each other.

# %%
nothing = minigcn.Forecaster(lags=L, horizon=1).fit(walks)
print(f"the largest entry of A is {nothing.operators_.max():.2f}")
print(f"{len(nothing.links_.edges)} links pass the test, and the forecast uses:", nothing.method_)
assert nothing.operators_.max() > 0.5 and not nothing.links_.edges

# %% [markdown]
# A picture of that matrix would look as meaningful as the road's. So `links_` keeps an entry only
# if the leader's past foretells the node beyond what the node's own past and its other leaders do,
# and too strongly for chance. That is *Granger's test*. Even then, to lead is not to cause:
# a falling barometer leads a storm, and does not bring it on.
#
# For a table of your own, run `minigcn forecast table.csv`. [The manual](../docs/forecasting.md)
# has the results on traffic and weather, and on chickenpox, where a graph hardly helps.
#
# ## What to take away
#
# - A node's recent past is a graph signal, so the paper's layer can forecast, and its $A$ says who
#   listens to whom.
# - Split by time, and let no later row inform an earlier forecast, even through a filled gap.
# - Compare with the last value, with no graph, and with the frozen start.
# - A random walk is the control for leaks and for false links: on it, nothing should be found.
#
# Try the [exercises](exercises/exercise_21_forecasting.py). That is the end of the course. The
# library's [constraints](../minigcn/constraints), its [layers](../minigcn/nn) and its [layers on
# edges](../minigcn/graphs) should now read like your own notes.
