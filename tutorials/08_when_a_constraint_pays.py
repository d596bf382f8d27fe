# %% [markdown]
# # 8. When a constraint pays
#
# You can now make a matrix stochastic, orthogonal or symmetric. But should you? A constraint only
# takes choices away, so it can never help a model to fit its training samples better. What it
# offers is knowledge: it tells the model something about the graph, which the model would otherwise
# have to learn from the data. This tutorial measures what that is worth, and what it costs when the
# knowledge is false. It needs tutorials 3 to 7.
#
# **You will learn**
#
# - how to train a model that predicts numbers, with the library's one training loop;
# - that a true constraint is worth many samples, and that a false one leaves an error which no
#   number of samples removes;
# - why free matrices can predict well and still be blends of the true ones;
# - how to learn a graph from a plain table, with no labels at all.
#
# ## A teacher and a student
#
# To know whether a constraint is true, we have to know the true graph. So we make the data
# ourselves, with a layer whose weights we keep secret. It is called the *teacher*:
#
# $$
# T = \sum_{k=0}^{2} A_k X W_k + \text{noise} .
# $$
#
# The signal $X$ is random, with 12 nodes and 3 features, and the *target* $T$ has the same shape.
# Each pair of nodes has one of three *types*, and $A_k$ has a 1 at the pairs of type $k$ and a 0
# elsewhere. The filters $W_0$ are zero, so type 0 means "no link". Every pair has exactly one type,
# which makes the matrices orthogonal. The type of $(i, j)$ is also that of $(j, i)$, which makes
# them symmetric.
#
# The *student* is a layer of the same form, which starts from random weights. It sees samples of
# $X$ and $T$, and has to find the $A_k$ and the $W_k$.

# %%
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots
from minigcn.experiments.teacher import Teacher
from minigcn.training import Descent, fit

rng = np.random.default_rng(0)
teacher = Teacher("symmetric", seed=0)
X, T = teacher.samples(16, rng)  # both are (nodes, features, samples)
assert np.array_equal(teacher.A, teacher.A.mT) and (teacher.A.sum(axis=0) == 1).all()


def new_student(constraint, K=3):
    """Y = Σₖ Aₖ X Wₖ with no bias, where A = constraint(Â)."""
    start = np.random.default_rng(1)  # every student starts from the same weights
    A_hat, W = start.normal(0, 0.1, (K, 12, 12)), start.normal(0, 0.1, (K, 3, 3))
    return nn.GraphConv(nn.Learned(A_hat, minigcn.make_constraint(constraint)), W, None)


# %% [markdown]
# ## A loss for numbers
#
# The targets are no longer classes, but numbers, and predicting numbers is called *regression*. Its
# usual loss is the *mean squared error*. With $N$ for the number of entries in all the targets, and
# $Y$ for the student's output,
#
# $$
# E = \frac{1}{N} \sum (Y - T)^2 , \qquad dY = \frac{2}{N} (Y - T) .
# $$
#
# Each entry of $Y$ appears in one term of the sum, so its gradient is just the derivative of that
# square. The library makes a loss from its targets, and then treats it as one more layer, whose
# output is the single number $E$. The backward pass starts there, from
# $\partial E / \partial E = 1$.

# %%
loss, Y = nn.SquaredError(T), rng.normal(size=T.shape)
E, cache = loss.forward(Y)
assert np.isclose(E, np.mean((Y - T) ** 2))
assert np.allclose(loss.backward(1.0, cache)[0], 2 * (Y - T) / T.size)
assert minigcn.check_gradients(new_student("sym+orth"), X, loss=loss).ok

# %% [markdown]
# ## One loop for every task
#
# You have written a training loop in several tutorials, and it was always the same: forward, loss,
# backward, step. None of those lines needs to know what the network is, or what the task is. So the
# library has one loop, `fit`, which trains everything in it, and the rest of this course.
#
# `fit` takes a network, a list of *batches*, and a loss. A batch is a pair of an input and its
# targets, and each batch gives one step. One pass through the list is called an *epoch*. Here is
# the core of `fit`, whose five commented lines are the library's own, and a check that it ends at
# the same weights. A `Descent` holds the optimiser, which is Adam unless you choose another.


# %%
def our_fit(network, batches, loss, epochs, rate):
    descent = Descent(network, epochs, rate=rate)
    for _ in range(epochs):
        for x, targets in batches:
            last = loss(targets)
            y, cache = network.forward(x)  # forward
            E, last_cache = last.forward(y)  # loss
            dy, _ = last.backward(1.0, last_cache)  # backward, through the loss
            _, grads = network.backward(dy, cache)  # and then through the network
            descent.step(grads)  # step


ours, theirs = new_student("sym"), new_student("sym")
batches = [(X[..., :8], T[..., :8]), (X[..., 8:], T[..., 8:])]
our_fit(ours, batches, nn.SquaredError, epochs=20, rate=0.05)
history = fit(theirs, batches, nn.SquaredError, epochs=20, rate=0.05)

assert all(np.allclose(ours.params[name], theirs.params[name]) for name in ours.params)
print(f"the loss fell from {history['loss'][0]:.2f} to {history['loss'][-1]:.2f}")

# %% [markdown]
# The [real one](../minigcn/training/loop.py) has a few more lines, and we need three of them.
#
# - `gamma=10` raises crispmax's $\gamma$ to 10 in the course of the run, which is the annealing of
#   tutorial 6.
# - `weight_decay=λ` adds $\frac{\lambda}{2} \sum W^2$ to the loss, and so $\lambda W$ to the
#   gradient. This *weight decay* pulls every weight towards zero, so that a weight grows only if
#   the data insist. `operator_decay` does the same for $\hat A$.
# - `validation` is a list of batches that are never trained on. `fit` measures the loss on them
#   after each epoch, and ends with the weights that did best. This is called *early stopping*: it
#   keeps the model as it was before it began to learn the noise.
#
# ## A fair rival
#
# Weight decay and early stopping are the everyday cures for overfitting, and they need no knowledge
# of the graph. Nor does a third cure, which is to use a smaller model. A free student has no need
# of a matrix for "no link", since it can put zeros in the other two. A constraint has to do better
# than all three cures. So every student tries four decays, with $K = 2$ and $K = 3$, and keeps
# what gave the lowest loss on the validation samples. There are as many of those as of training
# samples.
#
# We then judge it on new *test* samples. Its *error* is the root of its mean squared distance from
# the teacher's output without the noise. The teacher is scaled so that a student who always answers
# zero has an error of 1.

# %%
X_test = rng.normal(size=(12, 3, 2000))


def output(A, W):
    return nn.GraphConv(nn.Fixed(A), W, None).forward(X_test)[0]


def error(Y, teacher):
    return np.sqrt(np.mean((Y - output(teacher.A, teacher.W)) ** 2))


def learn(constraint, training, validation):
    """A and W of the student whose K and weight decay did best on the validation samples."""
    tried = []
    for K, decay in product((2, 3), (0, 0.002, 0.01, 0.04)):
        student = new_student(constraint, K)
        settings = {"rate": 0.05, "gamma": 10, "weight_decay": decay, "operator_decay": decay}
        steps = [training] * 20  # so an epoch is 20 steps, each on all the training samples
        run = fit(student, steps, nn.SquaredError, epochs=10, validation=[validation], **settings)
        tried.append((min(run["validation"]), student.operators.forward()[0], student.W))
    return min(tried, key=lambda one: one[0])[1:]


# %% [markdown]
# A second rival has no graph at all. The teacher is linear, so we can put a sample's 36 inputs in
# one column $x$, and look for a $36 \times 36$ matrix $M$ for which $M x$ is near the 36 targets.
# Least squares with weight decay is called *ridge regression*, and it needs no loop. With the
# samples as the columns of $X$ and $T$, its loss is $\sum (M X - T)^2 + \lambda \sum M^2$. The rule
# for a product gives the gradient $2 (M X - T) X^\top + 2 \lambda M$, and that is zero at
#
# $$
# M = T X^\top (X X^\top + \lambda I)^{-1} .
# $$


# %%
def ridge(X, T, X_check, T_check):
    """The M whose λ did best on the validation samples. Each sample is a column."""
    I = np.eye(len(X))
    tried = [T @ X.T @ np.linalg.inv(X @ X.T + lam * I) for lam in np.logspace(-4, 2, 13)]
    return min(tried, key=lambda M: np.mean((M @ X_check - T_check) ** 2))


def ridge_output(training, validation):
    M = ridge(*(array.reshape(36, -1) for array in (*training, *validation)))
    return (M @ X_test.reshape(36, -1)).reshape(X_test.shape)


# %% [markdown]
# ## True and false constraints
#
# We use two kinds of teacher. The first is symmetric, as above. The second is *directed*: the types
# of $(i, j)$ and $(j, i)$ are drawn separately. So `orth` is true of both, but `sym` is false of
# the second. One teacher could be a lucky case, so we make three of each kind, from three random
# seeds.

# %%
counts, seeds = (8, 16, 32, 128), range(3)
rivals = {"symmetric": ("none", "sym", "sym+orth"), "directed": ("none", "sym", "orth")}

errors, graphs = {}, {}
for kind, constraints in rivals.items():
    for name in ("ridge", *constraints):
        errors[kind, name] = np.zeros((len(counts), len(seeds)))
    for row, count in enumerate(counts):
        for seed in seeds:
            truth = Teacher(kind, seed)
            data = truth.samples(count, rng), truth.samples(count, rng)
            errors[kind, "ridge"][row, seed] = error(ridge_output(*data), truth)
            for name in constraints:
                A, W = graphs[kind, name, count, seed] = learn(name, *data)
                errors[kind, name][row, seed] = error(output(A, W), truth)

print(f"{'samples':19}", *(f"{count:5}" for count in counts))
mean = {key: found.mean(axis=1) for key, found in errors.items()}
for (kind, name), row in mean.items():
    print(f"{kind:10}{name:9}", *(f"{value:5.2f}" for value in row))

# %%
figure, axes = plt.subplots(1, 2, figsize=(8.5, 3.5), sharey=True, layout="constrained")
colours = ("0.55", *plots.COLOURS)
for ax, (kind, constraints) in zip(axes, rivals.items(), strict=True):
    for name, colour, mark in zip(("ridge", *constraints), colours, "xos^", strict=False):
        found = errors[kind, name]
        ax.plot(counts, mean[kind, name], marker=mark, ms=5, color=colour, label=name)
        ax.fill_between(
            counts, found.min(axis=1), found.max(axis=1), color=colour, alpha=0.15, lw=0
        )
    ax.set(xscale="log", xlabel="training samples", title=f"a {kind} teacher", ylim=(0, 1.05))
    ax.set_xticks(counts, counts)
    ax.minorticks_off()
    ax.legend(frameon=False)
axes[0].set_ylabel("error: mean and range of 3 teachers")
show(figure, "True constraints lower the error most with few samples. A false one keeps it high")

free, both = mean["symmetric", "none"], mean["symmetric", "sym+orth"]
assert both[1] < 0.7 * free[1] and free[1] - both[1] > 3 * (free[-1] - both[-1])
assert both[1] < free[2] and both[-1] < free[-1] < 0.12
assert mean["directed", "sym"][-1] > 4 * mean["directed", "none"][-1]

# %% [markdown]
# On the left, every constraint is true, and the more that a student is told, the better it does.
# Ridge regression is told nothing. The free student, `none`, is told that the teacher is a graph
# convolution, which is already worth a good deal. With 16 samples, `sym+orth` does at least as well
# as the free student does with twice as many. With 128 samples it still leads, but both errors are
# so small that the gap hardly matters: the data now say most of what the constraints said.
#
# Counting shows why. Sixteen samples hold $16 \times 36 = 576$ noisy numbers. Ridge regression has
# to find $36^2 = 1296$ unknowns from them. Two free matrices have $2 \times 12^2 = 288$ entries,
# and symmetry leaves 156 of those. With `sym+orth`, all that is left is one choice among three
# types, for each of 78 pairs.
#
# ## The price of a false constraint
#
# On the right, `sym` stops improving. We can work out where it has to stop. Any matrix is the sum
# of a symmetric part $S$ and a part $D$ that changes its sign when it is transposed:
#
# $$
# A = S + D , \qquad S = \frac{A + A^\top}{2} , \qquad D = \frac{A - A^\top}{2} .
# $$
#
# Let $B$ be a symmetric student's guess at $A$, and write $C = S - B$, which is symmetric too. Then
#
# $$
# \sum_{ij} (A - B)_{ij}^2 = \sum_{ij} C_{ij}^2 + 2 \sum_{ij} C_{ij} D_{ij} + \sum_{ij} D_{ij}^2 .
# $$
#
# The middle sum is zero, because the term for $(i, j)$ cancels the one for $(j, i)$. The student
# can bring the first sum down to zero, but nothing that it does touches the last. The same holds
# for the whole layer: at best, the student misses exactly what the $D_k$ add to the teacher's
# output. So that is a floor under its error.

# %%
for seed in seeds:
    truth = Teacher("directed", seed)
    floor = error(output((truth.A + truth.A.mT) / 2, truth.W), truth)
    reached = errors["directed", "sym"][-1, seed]
    print(f"teacher {seed}: the floor is {floor:.3f}, and `sym` reaches {reached:.3f}")
    assert floor < reached < floor + 0.05

# %% [markdown]
# An error that stays however many samples there are is called *bias*. The part that comes from the
# luck of the samples, and shrinks as they grow in number, is called *variance*. A constraint lowers
# the variance, and a false one pays for that with bias.
#
# ## The right predictions from other matrices
#
# With 128 samples, the free student predicts nearly as well as any. Has it found the teacher's
# graph? Let us draw both students' matrices for the two types of link. A student has no way to know
# which type we call 1 and which 2, so `as_types` puts its matrices in the order that fits the
# teacher best. Then we read each pair's type from its largest entry. For a student with $K = 2$, a
# pair whose entries are both small has no link. To judge the result, we also need the score of a
# guess that has learned nothing.

# %%
from minigcn.experiments.teacher import as_types

named = {"teacher": teacher.A}
print(f"always no link  has the right type for {teacher.unlinked:.0%} of the pairs")
for name in ("none", "sym+orth"):
    A, _ = graphs["symmetric", name, 128, 0]
    named[name] = as_types(A, teacher)
    print(f"{name:9}K = {len(A)}  has the right type for {teacher.agreement(named[name]):.0%}")

figure, axes = plt.subplots(2, 3, figsize=(7.4, 4.6), sharex=True, sharey=True, layout="compressed")
for column, (name, A) in zip(axes.T, named.items(), strict=True):
    for k, ax in enumerate(column, 1):
        image = plots.matrix(ax, A[k] / abs(A[k]).max(), f"{name}, k = {k}", limits=(-1, 1))
figure.colorbar(image, ax=axes, shrink=0.7, label="weight, as a share of its matrix's largest")
show(figure, "The free student's matrices are blends. Those of sym+orth are the teacher's")

stray = {name: abs(A[1][teacher.A[2] == 1]).mean() / abs(A[1]).max() for name, A in named.items()}
assert stray["none"] > 0.1 > 0.02 > stray["sym+orth"]  # what A₁ holds at the links of type 2
assert teacher.agreement(named["sym+orth"]) > 0.95 and teacher.agreement(named["none"]) > 0.7

# %% [markdown]
# The free student knows which pairs are linked, and most of its types can be read off. But each of
# its matrices holds links of both types. They are blends, and more samples would not sort them out.
# To see why, add any multiple $c$ of one matrix to another, and correct for that in the filters:
#
# $$
# (A_1 + c A_2) \, X W_1 + A_2 \, X \, (W_2 - c W_1) = A_1 X W_1 + A_2 X W_2 .
# $$
#
# The graph is different, and the output is exactly the same for every $X$. So no data can choose
# between the two, and we say that the graph is not *identifiable*. This is tutorial 4's trouble
# with size and sign, grown to several matrices.

# %%
A, W = teacher.A.copy(), teacher.W.copy()
A[1] += 0.7 * A[2]
W[2] -= 0.7 * W[1]
assert np.allclose(output(A, W), output(teacher.A, teacher.W))
assert (A[1] * A[2]).any()  # but now two matrices share their edges

# %% [markdown]
# The last line shows the cure. A blend puts two matrices on the same edge, and that is just what
# `orth` forbids. So orthogonality has a second use, which does not fade with more data: it makes
# each matrix stand for one kind of link.
#
# ## A graph with no labels
#
# That leaves stochasticity. It pays on a task that needs neither a teacher nor labels. Take any
# table whose columns are the nodes, and predict each node from the others:
#
# $$
# x_i \approx \sum_{j \ne i} A_{ij} \, x_j .
# $$
#
# This is our student again, with one matrix, $W = 1$, and its own input as the target. The diagonal
# of $A$ is held at zero, or else every node would just copy itself. We take tutorial 5's softmax
# along each row, in place of each column, and the library calls that constraint `rows`. It makes
# each row positive, with a sum of 1. So it tells the model that *each node is a weighted mean of
# others*.
#
# Here is a synthetic case in which that is true. Sixteen thermometers stand in a line, and each
# reads a random step up or down from the one before. The best guess at one of them is then the mean
# of its two neighbours. To make the constraint false, we wire every second thermometer backwards,
# so that its sign is flipped.
#
# The library's `GraphLearner` builds this layer and trains it with `fit`. For the free matrix it
# tunes a penalty on $\sum |A_{ij}|$, which is like weight decay but favours few links. Ridge
# regression is a rival again, and we even give it extra samples for choosing its $\lambda$.


# %%
def thermometers(count):
    """(count, 16): a table with a row for each moment."""
    return 3 * rng.normal(size=(count, 1)) + rng.normal(size=(count, 16)).cumsum(axis=1)


def from_the_others(table, extra, test):
    """The test errors of `rows`, of `none` and of ridge regression. Each argument is a table."""
    learners = [minigcn.GraphLearner(name, scaling="shared") for name in ("rows", "none")]
    guesses = [learner.fit(table).predict(test) for learner in learners]

    centre, A = table.mean(axis=0), np.zeros((table.shape[1],) * 2)
    Z, Z_check = (table - centre).T, (extra - centre).T
    for i, others in enumerate(~np.eye(len(A), dtype=bool)):
        A[i, others] = ridge(Z[others], Z[i], Z_check[others], Z_check[i])
    guesses.append(centre + (test - centre) @ A.T)
    return [np.sqrt(np.mean((guess - test) ** 2)) for guess in guesses]


signs, found = {"right": 1, "flipped": (-1) ** np.arange(16)}, {}
print(f"{'mean of 3 tables':22}  rows  none ridge")
for wiring, count in ("right", 20), ("right", 500), ("flipped", 500):
    tables = ([signs[wiring] * thermometers(c) for c in (count, count, 2000)] for _ in range(3))
    found[wiring, count] = np.mean([from_the_others(*three) for three in tables], axis=0)
    print(f"{wiring:9}{count:5} samples", *(f"{value:5.2f}" for value in found[wiring, count]))

assert found["right", 20].argmin() == 0 and np.ptp(found["right", 500]) < 0.03
assert found["flipped", 500][0] > 1.3 * found["flipped", 500][1:].max()

# %% [markdown]
# It is the same story. With few samples, the true constraint leads both rivals. With many, all
# three reach the error of the random steps themselves, which nothing can predict. And when half of
# the signs are flipped, `rows` cannot give a neighbour the negative weight that it needs, however
# many samples it gets.
#
# If you do not know which case you are in, let validation samples decide. `GraphLearner` does that
# for a table when you name no constraint. Its `operators_` are the graph that it found.

# %%
table = thermometers(500)
strongest = minigcn.GraphLearner("rows").fit(table).operators_[0].argmax(axis=1)
chosen = minigcn.GraphLearner().fit(table * signs["flipped"]).constraint_
print("each thermometer takes most from", strongest)
print("for the flipped ones, validation chooses", chosen)
assert (abs(strongest - np.arange(16)) == 1).all() and chosen == "none"

# %% [markdown]
# ## On real recordings
#
# A body is much like that line of thermometers, since a joint moves with the joints beside it. Once
# you have [the SBU recordings](../data/README.md) in a folder `sbu`, run these lines in a new cell.
# They take each clip's mean pose away, and count each coordinate of each frame as a sample of the
# first person's 15 joints. The last hundred clips are the test.
#
# ```python
# moves = [clip.frames - clip.frames.mean(axis=0) for clip in minigcn.read_dataset("sbu").clips]
# tables = [100 * move[:, :15].mT.reshape(-1, 15) for move in moves]  # in centimetres
# pool, test = np.concatenate(tables[:-100]), np.concatenate(tables[-100:])
# for count in (20, 2000):
#     runs = [from_the_others(*rng.choice(pool, (2, count)), test) for _ in range(10)]
#     print(count, "samples: rows, none, ridge", np.mean(runs, axis=0).round(1))
# ```
#
# Expect `rows` to be a little ahead with 20 samples, and clearly behind with 2,000. A real
# constraint is usually only *nearly* true. A hand swings further than its elbow does, and no mean
# of other joints can reach that far. So it pays while the samples are few, and costs once they are
# many.
#
# [Does a learned graph help?](../docs/results.md) has these experiments with more teachers, more
# seeds and more sets, and asks the same of classification.
#
# ## What to take away
#
# - One loop trains every model: forward, loss, backward, step. Only the network, the batches and
#   the loss change.
# - A constraint is knowledge about the graph. It pays when it is true and the samples are few.
# - A false constraint puts a floor under the error. If you are unsure of one, let validation
#   samples choose between it and a free matrix with tuned weight decay.
# - Free matrices can be blended without changing any prediction. Orthogonality rules the blends
#   out.
# - Predicting each node from the others gives a graph with no labels. `rows` suits nodes that move
#   together, and cannot express nodes that move against each other.
#
# Try the [exercises](exercises/exercise_08_when_a_constraint_pays.py), then go on to
# [9. Invariants as property tests](09_property_tests.py).
