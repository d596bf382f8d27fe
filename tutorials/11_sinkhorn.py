# %% [markdown]
# # 11. Beyond the paper: Sinkhorn
#
# In tutorial 7, symmetry and stochasticity undid each other in either order. Here we design a new
# constraint that has both, and take it through every step that the paper's own went through.
#
# **You will learn**
#
# - how repeating a simple rescaling makes a matrix symmetric and stochastic at once;
# - how to backpropagate through a loop by hand;
# - how to test a constraint of your own, train it, save it, and compare it with the paper's.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots

rng = np.random.default_rng(0)

# %% [markdown]
# ## Split the difference
#
# If $A$ is symmetric and its columns sum to 1, so do its rows: it is *doubly stochastic*. Each
# joint then shares out all of its signal, and also receives a true mean of its neighbours. The
# choice between rows and columns in tutorial 2 goes away.
#
# Start from a matrix that is positive and symmetric, $A = \exp(\mathrm{sym}(\hat A))$, where the
# exponential is taken entry by entry. Its row sums $r_i = \sum_j A_{ij}$ are also its column sums.
# Dividing $A_{ij}$ by $r_i$ would fix the rows, and dividing by $r_j$ the columns, but either would
# break the symmetry. So we divide by $\sqrt{r_i r_j}$, which lies between the two, and treats $i$
# and $j$ alike:
#
# $$
# B_{ij} = \frac{A_{ij}}{\sqrt{r_i r_j}} .
# $$
#
# $B$ is symmetric. Its sums are not yet 1, but they are closer, so we do it again, and again.
# Rescaling a matrix over and over in this way is known as *Sinkhorn's iteration*, and this is its
# symmetric form.


# %%
def rescale(A):
    """One step, on a stack (K, n, n)."""
    r = A.sum(axis=2, keepdims=True)  # a column of row sums; r.mT is the same as a row
    return A / np.sqrt(r * r.mT)


def sinkhorn(A_hat, iterations=30):
    """Return A, and every matrix on the way to it: the backward pass will need them."""
    path = [np.exp((A_hat + A_hat.mT) / 2)]
    for _ in range(iterations):
        path.append(rescale(path[-1]))
    return path[-1], path


A_hat = 1.5 * rng.normal(size=(1, 4, 4))
A, path = sinkhorn(A_hat)

figure, axes = plt.subplots(1, 4, figsize=(10, 2.9), layout="constrained")
for ax, t in zip(axes, (0, 1, 2, 30), strict=True):
    plots.matrix(ax, path[t][0], f"step {t}", xlabel="column sums")
    ax.set_xticks(range(4), [f"{total:.2f}" for total in path[t][0].sum(axis=0)])
show(figure, "A symmetric matrix after 0, 1, 2 and 30 steps: its column sums settle at 1")

assert np.array_equal(A, A.mT)
assert np.allclose(A.sum(axis=1), 1) and np.allclose(A.sum(axis=2), 1)

# %% [markdown]
# ## How many steps?
#
# This section needs eigenvalues, which tutorial 15 introduces. If they are new to you, look at the
# figure and move on.
#
# Near the end, let $r_i = 1 + e_i$ with small errors $e$. A product of two such errors is smaller
# still, so we leave all such products out. Then $1 / \sqrt{1 + e_i} \approx 1 - e_i / 2$, and
# $1 / \sqrt{r_i r_j} \approx 1 - e_i / 2 - e_j / 2$. Since row $i$ of $A$ sums to $1 + e_i$, the
# next row sum is
#
# $$
# \sum_j A_{ij} \Big( 1 - \frac{e_i}{2} - \frac{e_j}{2} \Big)
# \approx 1 + e_i - \frac{e_i}{2} - \frac{1}{2} \sum_j A_{ij} e_j .
# $$
#
# The new error is therefore $e_i / 2 - (A e)_i / 2$, so each step multiplies the errors by the
# matrix $(I - A) / 2$. Along an eigenvector of $A$ with eigenvalue $\lambda$, that is a factor
# $(1 - \lambda) / 2$.
#
# $A$ takes means with positive weights. That can neither enlarge a vector's largest entry, nor turn
# the vector into its exact negative, so $\lambda$ is above $-1$ and at most 1. The factor is then
# below 1, and the errors shrink. They shrink most slowly along the smallest eigenvalue. When $A$ is
# nearly uniform, that is near 0, and the errors halve at each step. It nears $-1$ when two nodes
# give almost everything to each other, which happens when the entries of $\hat A$ are widely
# spread.

# %%
noise = rng.normal(size=(1, 30, 30))

figure, ax = plt.subplots(figsize=(5.8, 3.3), layout="constrained")
for scale, colour in zip((1, 4, 16), plots.COLOURS, strict=False):
    A, path = sinkhorn(scale * noise, iterations=40)
    e = np.array([step[0].sum(axis=1) - 1 for step in path])
    assert np.allclose(e[40], (e[39] - A[0] @ e[39]) / 2, atol=0.1 * abs(e[40]).max())
    errors, factor = abs(e).max(axis=1), (1 - np.linalg.eigvalsh(A[0])[0]) / 2
    print(f"scale {scale:2}: last factor {errors[40] / errors[39]:.2f}, at worst {factor:.2f}")
    ax.semilogy(range(1, 41), errors[1:], color=colour, label=f"Â of scale {scale}")
ax.set(xlabel="step", ylabel="largest error in a column sum")
ax.legend(frameon=False)
show(figure, "The error falls geometrically, and more slowly the wider the entries are spread")

# %% [markdown]
# So symmetry is exact at every step, while stochasticity is only approached. The library takes 30
# steps, and its `violations` method says how close they came.
#
# ## Backward through one step
#
# Given $G = \partial E / \partial B$, we want $\partial E / \partial A$. The entry $A_{ij}$ reaches
# the loss by two routes: as the numerator of $B_{ij}$, and as a term of the sum $r_i$.
#
# **Through the numerator.** With $r$ held still, $B_{ij}$ is $A_{ij}$ times a constant. This route
# gives $G_{ij} / \sqrt{r_i r_j}$.
#
# **Through the sum.** $B_{pq} = A_{pq} r_p^{-1/2} r_q^{-1/2}$ depends on $r_i$ if it lies in row
# $i$ or in column $i$, and twice if it lies in both, as in tutorial 7. The derivative of
# $r^{-1/2}$ is $r^{-1/2}$ times $-1 / (2r)$, so
#
# $$
# \frac{\partial B_{pq}}{\partial r_i} = -\frac{B_{pq}}{2 r_i} \big( [p = i] + [q = i] \big) .
# $$
#
# Multiply by $G_{pq}$ and sum over $p$ and $q$. With $H = G \odot B$,
#
# $$
# \frac{\partial E}{\partial r_i} = -\frac{1}{2 r_i} \Big( \sum_q H_{iq} + \sum_p H_{pi} \Big) .
# $$
#
# **Together.** Since $\partial r_i / \partial A_{ij} = 1$,
#
# $$
# \frac{\partial E}{\partial A_{ij}}
# = \frac{G_{ij}}{\sqrt{r_i r_j}} + \frac{\partial E}{\partial r_i} .
# $$
#
# ## Backward through the loop
#
# A loop is a composition whose steps happen to be the same function. So walk the saved path in
# reverse, giving each step its own input and output. Then go back through the exponential, which is
# its own derivative, and through `sym`, which is its own backward pass.


# %%
def rescale_backward(G, A, B):
    r, H = A.sum(axis=2, keepdims=True), G * B
    dr = -(H + H.mT).sum(axis=2, keepdims=True) / (2 * r)
    return G / np.sqrt(r * r.mT) + dr


def sinkhorn_backward(G, path):
    for t in reversed(range(1, len(path))):
        G = rescale_backward(G, path[t - 1], path[t])
    G = G * path[0]
    return (G + G.mT) / 2


# %% [markdown]
# We differentiated the steps that were taken, and never assumed that they had converged. So the
# gradient should be exact after any number of them.

# %%
A_hat, G = rng.normal(size=(2, 2, 4, 4))

for iterations in (1, 3, 30):
    A, path = sinkhorn(A_hat, iterations)
    dA_hat = sinkhorn_backward(G, path)
    numerical = np.zeros_like(A_hat)
    for index in np.ndindex(A_hat.shape):
        step = np.zeros_like(A_hat)
        step[index] = 1e-6
        change = sinkhorn(A_hat + step, iterations)[0] - sinkhorn(A_hat - step, iterations)[0]
        numerical[index] = (G * change).sum() / 2e-6
    assert np.allclose(dA_hat, numerical, atol=1e-7)

library = minigcn.make_constraint("sinkhorn")
A_library, cache = library.forward(A_hat)
assert np.allclose(A, A_library)
assert np.allclose(dA_hat, library.backward(G, cache)[0])

# %% [markdown]
# The library agrees, though it works on $\log A$ throughout, to avoid the overflow of tutorial 9.
#
# The Jacobian shows what we paid. In `stc`, an entry of $\hat A$ moves one column. Here it moves
# a row sum, which moves all the others, so each matrix's block is full: $n^4$ entries and not
# $n^3$. The backward pass above never builds it, and costs $n^2$ a step.

# %%
one = rng.normal(scale=0.5, size=(1, 4, 4))
J = {name: minigcn.make_constraint(name).jacobian(one).toarray() for name in ("stc", "sinkhorn")}
assert [np.count_nonzero(block) for block in J.values()] == [4**3, 4**4]

figure = plots.matrices(J, xlabel="entry of A", ylabel="entry of Â")
show(figure, "The Jacobian of stc is sparse, and that of Sinkhorn is full")

# %% [markdown]
# ## Plug it in
#
# To the library, a constraint is any object with `params`, `forward` and `backward`. Ours fits as
# it is, and the gradient checker accepts it.


# %%
class MySinkhorn:
    params = {}

    def forward(self, A_hat):
        return sinkhorn(A_hat)  # (A, cache)

    def backward(self, G, path):
        return sinkhorn_backward(G, path), {}  # (∂E/∂Â, gradients of the params)


assert minigcn.check_gradients(MySinkhorn(), one).ok

# %% [markdown]
# Does it help? It should when the truth is symmetric and stochastic and data are scarce. Hide such
# a graph, a ring on which each node keeps half its signal and gives a quarter to each neighbour.
# Show the model a few noisy pairs $(x, Ax)$, and descend on the squared error.

# %%
n, samples = 12, 16
ring = 0.5 * np.eye(n) + 0.25 * (np.roll(np.eye(n), 1, axis=0) + np.roll(np.eye(n), -1, axis=0))
X = rng.normal(size=(n, samples))
Y = ring @ X + 0.3 * rng.normal(size=(n, samples))

constraints = {name: minigcn.make_constraint(name) for name in ("none", "sym", "stc")}
constraints["sinkhorn"] = MySinkhorn()

learned, distance = {"the hidden ring": ring}, {}
for name, constraint in constraints.items():
    source = nn.Learned(np.zeros((1, n, n)), constraint)
    optimiser = nn.Adam(source.params)
    for _ in range(200):
        A, cache = source.forward()
        _, grads = source.backward((A @ X - Y) @ X.T, cache)  # E = ½ Σ (A X − Y)²
        optimiser.step(grads, {"A_hat": 0.05})
    learned[name], distance[name] = A[0], np.linalg.norm(A[0] - ring)
    print(f"{name:9} ends {distance[name]:.2f} from the ring")
assert min(distance, key=distance.get) == "sinkhorn"

figure, axes = plt.subplots(1, 5, figsize=(10.5, 2.5), sharey=True, layout="compressed")
for ax, (name, A) in zip(axes, learned.items(), strict=True):
    image = plots.matrix(ax, A, name, limits=(-0.7, 0.7), xlabel="from node")
axes[0].set_ylabel("to node")
figure.colorbar(image, ax=axes, shrink=0.8, label="weight")
show(figure, "The ring, and what four constraints recover of it: Sinkhorn's is the cleanest")

# %% [markdown]
# Each true assumption rules out some of the noise, and the two together rule out the most. We built
# this problem to have both properties, though. Whether they help to recognise actions is another
# question, and the rest of this tutorial takes our constraint through the steps that answer it.
# They are the same for any constraint that you invent.
#
# ## Test it harder
#
# `check_gradients` tried one input. `check_constraint` tries many, in the spirit of tutorial 9,
# including ties and huge entries. It raises an `AssertionError` that says what went wrong.

# %%
try:
    with np.errstate(all="ignore"):
        minigcn.testing.check_constraint(MySinkhorn)
except AssertionError as error:
    print(str(error).splitlines()[0])
else:
    raise AssertionError("the overflow went unnoticed")

# %% [markdown]
# It has found the overflow of tutorial 9: we took `exp` of whatever we were given. One cure is to
# work in logarithms, as the library does, and that is an exercise. We take another, which makes
# this a constraint that the library does not have. Before anything else, we squeeze each entry into
# the range from $-c$ to $c$:
#
# $$
# S = c \tanh(\hat A / c) , \qquad
# \frac{\partial E}{\partial \hat A}
# = \big( 1 - (S / c)^2 \big) \odot \frac{\partial E}{\partial S} .
# $$
#
# Small entries pass almost unchanged, and no entry can overflow. A constraint may also tell the
# library about itself. `guarantees` lists the properties that it promises, which `check_constraint`
# then tests. `start_size` is the standard deviation of the random numbers that $\hat A$ starts
# from.


# %%
class BoundedSinkhorn:
    params = {}
    guarantees = ("stochastic", "symmetric")
    start_size = 2.0
    c = 6.0

    def forward(self, A_hat):
        squeezed = np.tanh(A_hat / self.c)
        A, path = sinkhorn(self.c * squeezed)
        return A, (squeezed, path)

    def backward(self, G, cache):
        squeezed, path = cache
        return (1 - squeezed**2) * sinkhorn_backward(G, path), {}


minigcn.testing.check_constraint(BoundedSinkhorn)

# %% [markdown]
# ## Train it beside its controls
#
# Once a constraint is *registered* under a name, that name works wherever `"stc"` does. We repeat
# the pooled half of tutorial 10 with it, on new synthetic clips. The three controls come from the
# library's `with_controls`.
#
# This is only a first look. It has three seeds, few *epochs*, which are passes through the training
# clips, and one learning rate for every arm. That is harder on the controls than tutorial 10 was,
# so tune each arm before you publish a result.

# %%
from minigcn.experiments.controls import with_controls
from minigcn.experiments.statistics import paired_difference
from minigcn.models.recipes import make_recipe
from minigcn.skeletons.descriptors import describe
from minigcn.skeletons.layouts import SBU

minigcn.register_constraint("bounded", BoundedSinkhorn)


def clips(seed):
    data = minigcn.make_interactions(seed=seed, pairs=10)
    return describe(data, make_recipe(views="none"))[0, :, 0], [clip.label for clip in data.clips]


def fit(recipe, seed):
    bones = SBU.adjacency() if recipe.operator == "hpm" else None  # for the skeleton's arm
    return minigcn.GCNClassifier(recipe=recipe, seed=seed, adjacency=bones).fit(*train)


train, (test, labels) = clips(3), clips(4)
narrow = make_recipe("pooled", K=2, filters=4, rate=0.12, operator_rate=0.1, epochs=60)
arms = with_controls(make_recipe(narrow, constraint="bounded"))

models, correct = {}, {}
for arm, recipe in arms.items():
    models[arm] = [fit(recipe, seed) for seed in range(3)]
    correct[arm] = np.array([model.predict(test) == labels for model in models[arm]])
    lead = paired_difference(correct["learned"], correct[arm])
    verdict = "(ours)" if arm == "learned" else f"our lead {lead}: {lead.verdict}"
    print(f"{arm:9} {correct[arm].mean():.1%}  {verdict}")

# %% [markdown]
# The numbers in brackets are the 95% intervals of tutorial 10, and each line ends with the verdict
# on our constraint. They say whether the graph learned anything. They do not yet say whether the
# *constraint* was worth inventing, because any graph that learns well would win them too.
#
# ## Save it
#
# A saved model holds the weights and the *name* of each part, but never any code. So a program that
# loads this file must register `"bounded"` first.

# %%
import tempfile
from pathlib import Path

model = models["learned"][0]
with tempfile.TemporaryDirectory() as folder:
    minigcn.save_model(model, Path(folder) / "model.npz")
    loaded = minigcn.load_model(Path(folder) / "model.npz")

assert np.array_equal(loaded.predict_proba(test), model.predict_proba(test))

A = loaded.operators_
print(f"loaded a model with the constraint {loaded.recipe.constraint!r}")
print(f"its asymmetry is {abs(A - A.mT).max():.0e}")
print(f"its column sums are within {abs(A.sum(axis=1) - 1).max():.0e} of 1")

# %% [markdown]
# Symmetry is exact. The sums are only close to 1, because training has spread the entries of
# $\hat A$ widely, and we saw that 30 steps are then too few to finish the job.
#
# ## Was it worth inventing?
#
# To answer that, our constraint has to stand beside the paper's and beside none at all, with the
# same clips and the same seeds. One command does it. It needs our code in a file, which it runs
# first. Such a file is called a *plugin*, and it ends by registering a name. You would write it in
# an editor. Here we copy the four functions from the cells above.

# %%
import inspect
import os
import subprocess
import sys

functions = rescale, sinkhorn, rescale_backward, sinkhorn_backward
plugin = "import numpy as np\nimport minigcn\n" + "".join(map(inspect.getsource, functions))
plugin += """
class Mine:
    params, guarantees, start_size = {}, ("stochastic", "symmetric"), 2.0

    def forward(self, A_hat):
        squeezed = np.tanh(A_hat / 6)
        A, path = sinkhorn(6 * squeezed)
        return A, (squeezed, path)

    def backward(self, G, cache):
        squeezed, path = cache
        return (1 - squeezed**2) * sinkhorn_backward(G, path), {}

minigcn.register_constraint("mine", Mine)
"""

command = "minigcn compare --plugin mine.py --constraint mine,orth+stc,none"
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "mine.py").write_text(plugin, encoding="utf-8")
    words = [sys.executable, "-m", *command.split()]
    utf8 = {"env": os.environ | {"PYTHONIOENCODING": "utf-8"}, "encoding": "utf-8"}
    done = subprocess.run(words, cwd=folder, check=True, capture_output=True, **utf8)
print(done.stdout)

# %% [markdown]
# The first name in the list is compared with each of the others. Where a row says "within noise",
# this experiment cannot tell the two apart, and that is the result to report.
#
# With no data named, the command makes a quick trial on synthetic clips. For a real answer, give it
# recordings and more seeds, and `--out` for a figure. `minigcn teacher` takes the same list, and
# tries each constraint on the teachers of tutorial 8, whose graphs are known.
#
# ```sh
# minigcn compare sbu --recipe pooled --seeds 5 --plugin mine.py --constraint mine,orth+stc,none
# ```
#
# ## What to take away
#
# - Dividing by $\sqrt{r_i r_j}$ again and again keeps a matrix symmetric and makes it stochastic.
# - To differentiate a loop, save its path and walk it backward. The result is exact for the steps
#   taken, whether or not they have converged.
# - A new constraint needs only `params`, `forward` and `backward`. Test it with `check_constraint`,
#   register it, and compare it with its controls and its rivals before you believe in it.
#
# The manual's page on [extending minigcn](../docs/extending.md) does the same for operators and
# whole networks.
#
# Try the [exercises](exercises/exercise_11_sinkhorn.py), where one finds the gradient with no loop
# at all. Then go on to [12. From a tracker's file to a timeline](12_your_own_data.py).
