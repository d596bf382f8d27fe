# %% [markdown]
# # 5. Stochasticity
#
# A free matrix took any size and sign, and with few samples it learned the noise. The paper's
# first constraint gives every node a *budget*: it has one unit of signal to hand out, and no share
# can be negative.
#
# $$
# A_{ij} \ge 0, \qquad \sum_i A_{ij} = 1 \quad \text{for every column } j.
# $$
#
# Such a matrix is called *column-stochastic*.
#
# **You will learn**
#
# - why such a matrix is a random walk;
# - how to keep a constraint exactly while using plain gradient descent;
# - how to derive its backward pass, both as the paper's matrix of derivatives and without one;
# - what the constraint buys, on the problem that defeated us last time.
#
# ## A random walk
#
# Picture a walker who moves from node to node at random, which is called a *random walk*. Read
# $A_{ij}$ as the chance that a walker at node $j$ steps to node $i$. The walker must go somewhere,
# so column $j$ sums to 1. If it is at $j$ with probability $x_j$, then one step later it is at $i$
# with probability $\sum_j A_{ij} x_j$. So $A x$ is one step, and $A^r x$ is $r$ steps.
#
# Let us start a walker at the right hand. At each step it stays, or follows a bone.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots
from minigcn.skeletons.layouts import SBU_PERSON

BLUE, ORANGE = plots.COLOURS[:2]

links = SBU_PERSON.adjacency() + np.eye(15)
walk = links / links.sum(axis=0)
start = np.eye(15)[SBU_PERSON.joints.index("right_hand")]

# fmt: off
pose = np.array([(0, 9), (0, 7.6), (0, 5), (1.5, 7.3), (2.5, 5.7), (3, 4),
                 (-1.5, 7.3), (-2.5, 5.7), (-3, 4),
                 (0.9, 3.6), (1.1, 1.5), (1.2, -0.6), (-0.9, 3.6), (-1.1, 1.5), (-1.2, -0.6)])
# fmt: on
figure, axes = plt.subplots(1, 5, figsize=(9.5, 2.9), layout="constrained")
for ax, steps in zip(axes, (0, 1, 3, 10, 300), strict=True):
    x = np.linalg.matrix_power(walk, steps) @ start
    assert np.isclose(x.sum(), 1)  # the walker is never lost
    plots.draw_skeleton(ax, pose, SBU_PERSON, colour="0.75")
    ax.scatter(*pose.T, s=900 * x, color=ORANGE, lw=0, zorder=3)
    ax.set(title=f"step {steps}", xlim=(-4.2, 4.2), ylim=(-1.3, 10))
figure.supxlabel("The area of a disc is the chance that the walker is at that joint.", size=10)
show(figure, "Probability starts at the right hand, and spreads over the whole body")

assert np.allclose(x, links.sum(axis=0) / links.sum())

# %% [markdown]
# In the end the walker forgets its start, and visits each joint in proportion to its links. All
# along, the total stays 1. A stochastic $A$ moves a signal about, and cannot make it blow up.
#
# ## Keeping the constraint
#
# A gradient step on $A$ would break the constraint at once. We could repair $A$ after each step,
# but the paper does something neater, called *reparametrization*. It learns a free matrix $\hat A$,
# read as "A hat", whose entries may be anything. From that it computes $A$, in a way that always
# obeys the constraint:
#
# $$
# A_{ij} = \frac{e^{\hat A_{ij}}}{\sum_q e^{\hat A_{qj}}}.
# $$
#
# The exponential makes each entry positive, and the division makes each column sum to 1. It is the
# softmax of tutorial 3, taken down each column. The paper and the library call this constraint
# `stc`, for "stochastic". In place of exp, the paper allows any positive function $h$ that always
# rises or always falls, but it uses exp in practice.


# %%
def stochastic(A_hat):
    e = np.exp(A_hat - A_hat.max(axis=0))  # the shift cancels in the ratio, and prevents overflow
    return e / e.sum(axis=0)


rng = np.random.default_rng(0)
n = 4
A_hat = rng.normal(size=(n, n))
A = stochastic(A_hat)
assert (A > 0).all() and np.allclose(A.sum(axis=0), 1)

named = {"Â: anything": A_hat, "exp Â: positive": np.exp(A_hat), "A: columns sum to 1": A}
figure = plots.matrices(named, xlabel="from node j", ylabel="to node i")
show(figure, "A free matrix is made positive, and then its columns are scaled to sum to 1")

# %% [markdown]
# ## The Jacobian
#
# The last tutorial gave us $dA = \partial E / \partial A$. From here on the text calls it $G$, to
# keep the formulas short. But gradient descent now changes $\hat A$, so we need
# $\partial E / \partial \hat A$, and the chain has one more link. Column $j$ of $\hat A$ affects
# only column $j$ of $A$, but there it affects *every* entry, through the denominator. The chain
# rule adds up those routes:
#
# $$
# \frac{\partial E}{\partial \hat A_{ij}}
# = \sum_p \frac{\partial A_{pj}}{\partial \hat A_{ij}} \, G_{pj}.
# $$
#
# So fix one column, and drop its index. Write $z$ for the column of $\hat A$, and
# $a_p = e^{z_p} / S$ for that of $A$, with $S = \sum_q e^{z_q}$. We need two small derivatives, in
# which $[p = i]$ is 1 if $p = i$ and 0 otherwise:
#
# $$
# \frac{\partial e^{z_p}}{\partial z_i} = [p = i] \, e^{z_i}, \qquad
# \frac{\partial S}{\partial z_i} = e^{z_i}.
# $$
#
# The quotient rule puts them together:
#
# $$
# \frac{\partial a_p}{\partial z_i}
# = \frac{[p = i] \, e^{z_i} \, S - e^{z_p} \, e^{z_i}}{S^2}
# = \frac{e^{z_i}}{S} \left( [p = i] - \frac{e^{z_p}}{S} \right)
# = a_i \, ([p = i] - a_p).
# $$
#
# Raising $z_i$ raises its own share at the rate $a_i (1 - a_i)$, and lowers each other share at the
# rate $a_i a_p$. What one gains, the others lose. Laid out with a row for each $i$ and a column for
# each $p$, these derivatives form the matrix $\mathrm{diag}(a) - a a^\top$, where
# $\mathrm{diag}(a)$ has $a$ on its diagonal and zeros elsewhere.
#
# The paper collects the derivatives of all the outputs with respect to all the inputs in one large
# matrix, called the *Jacobian*. To do so it lists each matrix's entries row by row in one long
# vector. That operation is written "vec", and is NumPy's `ravel`. The chain rule is then a single
# product:
#
# $$
# \frac{\partial E}{\partial \, \mathrm{vec}(\hat A)}
# = J_\text{stc} \, \frac{\partial E}{\partial \, \mathrm{vec}(A)}.
# $$
#
# $J_\text{stc}$ has a row for each entry of $\hat A$, and a column for each entry of $A$. (Many
# books define the transpose. This one is symmetric, so it makes no difference until later.)


# %%
def jacobian(A):
    n = len(A)
    J = np.zeros((n, n, n, n))  # J[i, j, p, q] = ∂A[p, q] / ∂Â[i, j]
    for j in range(n):
        a = A[:, j]
        J[:, j, :, j] = np.diag(a) - np.outer(a, a)  # zero unless q = j
    return J.reshape(n * n, n * n)


J = jacobian(A)
assert np.count_nonzero(J) == n**3

entries = np.array([f"{i},{j}" for i in range(n) for j in range(n)])
by_column = np.arange(n * n).reshape(n, n).T.ravel()
figure, axes = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
orders = {
    "J, with entries listed row by row": np.arange(n * n),
    "listed column by column": by_column,
}
for ax, (title, order) in zip(axes, orders.items(), strict=True):
    image = plots.matrix(ax, J[np.ix_(order, order)], title, entries[order], entries[order])
    ax.set(xlabel="entry of A", ylabel="entry of Â")
figure.colorbar(image, ax=axes, shrink=0.8, label="derivative")
show(figure, "The Jacobian is striped. Reordered, it is four blocks with positive diagonals")

# %% [markdown]
# The stripes on the left are only an effect of the order. On the right you see what $J_\text{stc}$
# is: one block for each column of $A$. Just $n^3$ of its $n^4$ entries are not zero, so the library
# stores it as a *sparse* matrix, which keeps only those entries.
#
# ## The same without the matrix
#
# We never need $J$ itself, only its product with $G$. Put the derivative into the sum, with $g$ for
# the column of $G$. The bracket picks out one term:
#
# $$
# \frac{\partial E}{\partial z_i} = \sum_p a_i \, ([p = i] - a_p) \, g_p
# = a_i \Big( g_i - \sum_p a_p \, g_p \Big).
# $$
#
# The last sum is the mean of $g$, weighted by the present shares, and it is the same for the whole
# column. So an edge no longer grows just because it helps. **It grows if it helps more than its
# column's average.** The edges compete, and the work falls from $n^3$ to $n^2$.


# %%
def stochastic_backward(G, A):
    return A * (G - (A * G).sum(axis=0))


# %% [markdown]
# ## Check it
#
# We have no network here, and need none. The made-up loss $E = \sum_{ij} G_{ij} A_{ij}$ has exactly
# the gradient $G$ with respect to $A$, for any $G$ that we like. Five routes should now agree. The
# library works on stacks of $K$ matrices, hence the `[None]` and `[0]`.

# %%
G = rng.normal(size=(n, n))
direct = stochastic_backward(G, A)

measured, step = np.zeros((n, n)), 1e-5
for index in np.ndindex(n, n):
    nudge = np.zeros((n, n))
    nudge[index] = step
    change = stochastic(A_hat + nudge) - stochastic(A_hat - nudge)
    measured[index] = (G * change).sum() / (2 * step)

stc = minigcn.make_constraint("stc")
A_library, cache = stc.forward(A_hat[None])
assert np.allclose(A_library[0], A)

routes = {
    "our Jacobian": J @ G.ravel(),
    "finite differences": measured,
    "the library's backward": stc.backward(G[None], cache)[0],
    "the library's Jacobian": stc.jacobian(A_hat[None]) @ G.ravel(),
}
for name, gradient in routes.items():
    distance = abs(gradient.ravel() - direct.ravel()).max()
    print(f"{name:<23} differs from the direct formula by {distance:.0e}")
    assert distance < 1e-9

# %% [markdown]
# $G$ had to be random. The tempting choice is all ones, but then $E$ is the sum of $A$, which is
# always $n$. The true gradient is zero, and a backward pass that returns nothing but zeros passes.

# %%
assert np.allclose(stochastic_backward(np.ones((n, n)), A), 0)

# %% [markdown]
# ## What the constraint buys
#
# We return to the planted graph of tutorial 4. To the library, a layer is any object with three
# things: a dictionary `params` of its weights, a method `forward`, and a method `backward`. If we
# wrap our two functions in such an object, we can train *our* code inside the library's
# convolution.
#
# The factor $a_i$ makes the gradient of a weak edge tiny, so plain descent would hardly move it. We
# therefore change the *optimiser*, which is the rule that turns gradients into steps. The new one,
# *Adam*, divides each entry's step by the recent size of that entry's gradient, so that all entries
# move at about the same pace. ([The assignment](assignment/README.md#adam) has its equations.) Both
# the free model and the stochastic one are trained with it. In the code, `adam.step` takes two
# dictionaries, which hold a gradient and a learning rate for each parameter, and it changes the
# parameters in place.

# %%
from minigcn.experiments.planted import edge_auc, make_planted


class OurStochastic:
    params = {}

    def forward(self, A_hat):
        A = stochastic(A_hat[0])
        return A[None], A  # the output, and the cache

    def backward(self, dA, A):
        return stochastic_backward(dA[0], A)[None], {}  # the input's gradient, and the params'


assert minigcn.check_gradients(OurStochastic(), A_hat[None]).ok


def fit(constraint, samples, seed):
    """Train on so many samples. Return A, the secret graph, and the accuracy on 200 others."""
    planted, rng = make_planted(samples=samples + 200, seed=seed), np.random.default_rng([seed, 1])
    X, T = planted.X.transpose(1, 2, 0), np.eye(3)[planted.labels].transpose(1, 2, 0)
    X_train, loss = X[..., :-200].copy(), nn.SoftmaxCrossEntropy(T[..., :-200].copy())

    source = nn.Learned(0.1 * rng.normal(size=(1, 20, 20)), constraint)
    layer = nn.GraphConv(source, 0.1 * rng.normal(size=(1, 4, 3)), np.zeros(3))
    adam = nn.Adam(layer.params)
    for _ in range(150):
        Y, cache = layer.forward(X_train)
        dY, _ = loss.backward(1.0, loss.forward(Y)[1])
        adam.step(layer.backward(dY, cache)[1], dict.fromkeys(layer.params, 0.1))

    predicted = layer.forward(X[..., -200:])[0].argmax(axis=1)
    return source.forward()[0][0], planted.A, np.mean(predicted == planted.labels[-200:].T)


models = {"free": minigcn.make_constraint("none"), "stochastic": OurStochastic()}
learned = {}
for name, constraint in models.items():
    learned[name], secret, accuracy = fit(constraint, samples=20, seed=0)
    print(
        f"{name:<10}  AUC {edge_auc(abs(learned[name]), secret):.2f}, test accuracy {accuracy:.0%}"
    )
assert np.allclose(learned["stochastic"].sum(axis=0), 1)
assert edge_auc(learned["stochastic"], secret) > 0.99

named = {"the secret graph": secret} | {f"{name}, 20 samples": A for name, A in learned.items()}
figure = plots.matrices(named, xlabel="from node j", ylabel="to node i")
show(
    figure, "From the same 20 samples, the free matrix is noise and the stochastic one is the graph"
)

# %% [markdown]
# The same 20 samples now show the graph, with the right sign and on the right scale. To be fair to
# the free model, it did better with tutorial 4's training, at an AUC of 0.81. That is still far
# behind. One run could be luck, so we repeat it on five secret graphs, and with more and less data.

# %%
sizes = [10, 20, 40, 80, 160]
figure, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
means = {}
for (name, constraint), colour, marker in zip(models.items(), (ORANGE, BLUE), "so", strict=True):
    runs = np.array([[fit(constraint, size, seed)[2] for seed in range(5)] for size in sizes])
    means[name] = runs.mean(axis=1)
    ax.plot(sizes, means[name], marker=marker, color=colour, label=name)
    ax.fill_between(sizes, runs.min(axis=1), runs.max(axis=1), color=colour, alpha=0.2, lw=0)
ax.axhline(1 / 3, color="0.6", ls=":", label="a blind guess")
ax.set(xscale="log", xlabel="training samples", ylabel="test accuracy", ylim=(0.3, 1))
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.legend(frameon=False, loc="center right", title="mean and range of 5 runs")
show(figure, "The stochastic model is ahead at every size, and the gap closes as the data grow")

gain = means["stochastic"] - means["free"]
print("gain in points:", {size: round(100 * g) for size, g in zip(sizes, gain, strict=True)})
assert (gain > 0).all() and gain[-1] < gain[1] / 4

# %% [markdown]
# The gain is printed in *percentage points*, which means one accuracy in per cent less the other.
# It is large where data are scarce, and fades as they grow. That is the mark of a *regulariser*,
# which is anything that holds back overfitting by limiting what a model can learn. But we planted a
# stochastic graph, so the constraint was true by design. Whether it helps to recognise actions is a
# matter for experiment, and tutorial 10 shows how to run one.
#
# ## What to take away
#
# - A column-stochastic $A$ is a random walk: each node shares out one unit.
# - To keep a constraint, learn a free $\hat A$ and compute $A$ from it. The constraint is then one
#   more layer, with a forward and a backward pass. The next two tutorials use the same pattern.
# - $J_\text{stc}$ has one block $\mathrm{diag}(a) - a a^\top$ for each column. Multiplying by it
#   comes to `A * (G - (A * G).sum(axis=0))`.
# - Check a backward pass with a random $G$, never with ones.
#
# Try the [exercises](exercises/exercise_05_stochasticity.py), then go on to
# [6. Orthogonality](06_orthogonality.py).
