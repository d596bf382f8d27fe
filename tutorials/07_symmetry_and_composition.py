# %% [markdown]
# # 7. Symmetry and composition
#
# The paper's last constraint is its simplest. With all three in hand we can chain them, and find
# that they do not all get along.
#
# **You will learn**
#
# - the Jacobian of symmetry, and the trap on its diagonal;
# - why the Jacobians of a chain multiply, and in which order;
# - which chains keep both promises, and how to compute the paper's best one safely.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots

rng = np.random.default_rng(0)

# %% [markdown]
# ## An edge with no direction
#
# $A_{ij}$ is what joint $i$ takes from joint $j$. If we insist that $j$ takes the same from $i$,
# then $n (n + 1) / 2$ numbers are left to learn in place of $n^2$: for 30 joints, 465 and not 900.
# Averaging a free matrix with its transpose does it:
#
# $$
# A = \frac{1}{2} \big( \hat A + \hat A^\top \big) .
# $$


# %%
def sym(A_hat):
    """(K, n, n) to (K, n, n). `.mT` transposes each matrix of a stack; `.T` would reverse K too."""
    return (A_hat + A_hat.mT) / 2


M = np.array([[[4.0, 6, 0], [2, 1, 8], [2, 4, 5]]])
named = {"Â": M[0], "Âᵀ": M[0].T, "A = (Â + Âᵀ) / 2": sym(M)[0]}
figure = plots.matrices(named, same_scale=True)
show(figure, "A matrix, its transpose, and their mean")

# %% [markdown]
# ## Its Jacobian
#
# Write out one entry, $A_{pq} = \frac{1}{2} \hat A_{pq} + \frac{1}{2} \hat A_{qp}$, and
# differentiate each of the two terms. A bracket is 1 if what it says is true, and 0 otherwise:
#
# $$
# \frac{\partial A_{pq}}{\partial \hat A_{ij}}
# = \frac{1}{2} [p = i, q = j] + \frac{1}{2} [p = j, q = i] .
# $$
#
# With $G = \partial E / \partial A$, the chain rule sums over all $p$ and $q$, and each bracket
# picks out one term:
#
# $$
# \frac{\partial E}{\partial \hat A_{ij}}
# = \sum_{p,q} G_{pq} \frac{\partial A_{pq}}{\partial \hat A_{ij}}
# = \frac{1}{2} G_{ij} + \frac{1}{2} G_{ji} .
# $$
#
# So the backward pass is `sym` again. As in the paper, we lay out the Jacobian with a row for each
# entry of $\hat A$ and a column for each entry of $A$, so that `J @ G.ravel()` is the gradient.

# %%
n = 3
entries = list(np.ndindex(n, n))
straight = np.array([[(p, q) == (i, j) for p, q in entries] for i, j in entries])
crossed = np.array([[(p, q) == (j, i) for p, q in entries] for i, j in entries])

J_sym = 0.5 * straight + 0.5 * crossed
J_or = 0.5 * (straight | crossed)

names = [f"{i}{j}" for i, j in entries]
figure, axes = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
for ax, title, J in zip(axes, ("½ + ½: derived", "½ if either"), (J_sym, J_or), strict=True):
    plots.matrix(ax, J, title, names, names, limits=(0, 1))
    ax.set(xlabel="entry pq of A", ylabel="entry ij of Â")
show(figure, "The two Jacobians differ only at the self-loops 00, 11 and 22")

# %% [markdown]
# The left-hand picture is what we have just derived. The right-hand one is the formula on the
# paper's poster, taken literally: $\frac{1}{2}$ wherever one bracket *or* the other holds. The two
# differ where *both* hold, at $i = j$. Such an entry is an edge from a node to itself, called a
# *self-loop*. There $A_{ii} = \hat A_{ii}$, so the derivative must be 1. Let finite differences be
# the judge.


# %%
def numerical_jacobian(f, x, h=1e-6):
    """Row i says how every output of f moves with entry i of x."""
    steps = h * np.eye(x.size).reshape(x.size, *x.shape)
    return np.array([(f(x + step) - f(x - step)).ravel() / (2 * h) for step in steps])


measured = numerical_jacobian(sym, M)
print(f"largest error of the sum: {abs(J_sym - measured).max():.3f}")
print(f"largest error of the or:  {abs(J_or - measured).max():.3f}")
assert np.allclose(J_sym, measured)
assert np.allclose(J_sym, minigcn.make_constraint("sym").jacobian(M).toarray())

# %% [markdown]
# You would never see this slip in a training curve. Self-loops would get half their gradient, with
# the right sign, and the loss would still fall.
#
# ## Two constraints in a row
#
# To get two properties at once, we can feed the output of one constraint into another:
# $\hat A \to B \to A$. That is called *composing* them, and in this tutorial $B$ stands for the
# stack of matrices in between. Number the entries of each stack with a single index, as `ravel`
# does. The chain rule, used twice, gives
#
# $$
# \frac{\partial E}{\partial \hat A_u}
# = \sum_v \frac{\partial B_v}{\partial \hat A_u} \frac{\partial E}{\partial B_v}
# = \sum_v \frac{\partial B_v}{\partial \hat A_u}
#   \sum_w \frac{\partial A_w}{\partial B_v} \frac{\partial E}{\partial A_w} .
# $$
#
# Each sum is a matrix times a vector, so
#
# $$
# \frac{\partial E}{\partial \mathrm{vec}(\hat A)}
# = J_\text{first} \cdot J_\text{second} \cdot \frac{\partial E}{\partial \mathrm{vec}(A)} .
# $$
#
# The Jacobians stand in *forward* order, and the gradient, coming from the right, meets the last
# step first. Each is taken at its own step's input: $J_\text{second}$ at $B$, not at $\hat A$.
# The library names chains in that order too, so `sym+orth` is symmetry and then crispmax.


# %%
def softmax(z, axis):
    e = np.exp(z - z.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def stc(A_hat):
    return softmax(A_hat, axis=1)  # down each column: tutorial 5


def orth(A_hat, gamma=2.0):
    return softmax(gamma * A_hat, axis=0)  # across the matrices: tutorial 6


def jacobian(name, at):
    return minigcn.make_constraint(name, gamma=2.0).jacobian(at).toarray()


A_hat = rng.normal(scale=0.5, size=(2, 3, 3))
first, second = jacobian("sym", A_hat), jacobian("orth", sym(A_hat))
measured = numerical_jacobian(lambda x: orth(sym(x)), A_hat)

assert np.allclose(first @ second, measured, atol=1e-8)
assert np.allclose(first @ second, jacobian("sym+orth", A_hat))
assert not np.allclose(first @ jacobian("orth", A_hat), measured, atol=0.01)  # the wrong input

factors = {"J of sym": first, "J of orth, at sym(Â)": second, "their product": first @ second}
figure = plots.matrices(factors, same_scale=True, xlabel="output entry", ylabel="input entry")
show(figure, "The Jacobians of symmetry and crispmax, and their product")

# %% [markdown]
# Symmetry ties an edge to its reverse, crispmax ties it to the same edge of the other matrix, and
# the product does both. Training never builds these matrices. Calling each step's backward pass, in
# reverse, multiplies by them one at a time:

# %%
G = rng.normal(size=A_hat.shape)
A = orth(sym(A_hat))
dB = 2.0 * A * (G - (G * A).sum(axis=0))  # back through crispmax, with γ = 2
dA_hat = sym(dB)  # back through symmetry
assert np.allclose(dA_hat.ravel(), first @ second @ G.ravel())

# %% [markdown]
# ## The order matters
#
# Each constraint promises a property, and the last step of a chain always keeps its promise. But it
# may destroy the property that the first step made, so let us try all six pairs. For each result we
# measure how far it is from being symmetric, from having columns that sum to 1, and from being
# orthogonal. A 0 means that the property holds.

# %%
# A clear case for crispmax: at each edge one matrix leads by far, and each leads in every column.
K, n = 3, 6
owner = (rng.permutation(n)[:, None] + rng.permutation(n)) % K
A_hat = 3.0 * (np.arange(K)[:, None, None] == owner) + rng.normal(scale=0.3, size=(K, n, n))


def report(name, A):
    """Print how far A is from each property, and return the names of those that hold."""
    ranked = np.sort(A, axis=0)
    distances = {
        "sym": abs(A - A.mT).max(),
        "stc": abs(A.sum(axis=1) - 1).max(),
        "orth": (ranked[-1] * ranked[-2]).max(),
    }
    held = {key for key, distance in distances.items() if distance < 1e-6}
    cells = "".join(f"{distance:12.3f}" for distance in distances.values())
    print(f"{name:15}{cells}   {', '.join(sorted(held))}")
    return held


steps = {"sym": sym, "stc": stc, "orth": lambda x: orth(x, gamma=1e4)}
header = f"{'':15}{'asymmetry':>12}{'|sum − 1|':>12}{'overlap':>12}   what holds"
print(header)
for one in steps:
    for two in steps:
        if one != two:
            held = report(f"{one}, then {two}", steps[two](steps[one](A_hat)))
            assert held == ({one, two} if (one, two) == ("sym", "orth") else {two})

# %% [markdown]
# Only one pair keeps both, and each line has a short reason.
#
# | Chain | What happens to the first property |
# | --- | --- |
# | sym, then orth | Kept. Edges $ij$ and $ji$ hold the same contest, so they get the same result. |
# | orth, then sym | Lost. If $ij$ and $ji$ have different owners, both owners get half of each. |
# | sym, then stc | Lost. $A_{ij}$ and $A_{ji}$ are divided by different column sums. |
# | stc, then sym | Lost. A column is averaged with a row, and rows may sum to anything. |
# | stc, then orth | Lost. A column now sums to the number of edges that its matrix won there. |
# | orth, then stc | Lost. `stc` exponentiates, and $e^0 = 1$ brings every lost edge back. |
#
# ## Orthogonal and stochastic
#
# That last line is a worry, for the paper's best model has both properties. But the exponential in
# `stc` was only there to make entries positive, and crispmax's output $B$ already is. So just
# divide each column by its sum, which leaves a zero at zero:
#
# $$
# A_{kij} = \frac{B_{kij}}{\sum_q B_{kqj}} = \frac{\exp(\log B_{kij})}{\sum_q \exp(\log B_{kqj})} .
# $$
#
# The second form says that this is `stc` after all, applied to $\log B$. That is what the name
# `orth+stc` means in the library and in the rest of this course, so it is not the chain "orth, then
# stc" of the table, which applied `stc` to $B$ itself. The library computes the second form, and
# the reason shows when a matrix loses *every* edge of a column. At a large $\gamma$ that whole
# column of $B$ rounds to zero, and the first form divides 0 by 0.


# %%
def orth_stc(A_hat, gamma):
    z = gamma * (A_hat - A_hat.max(axis=0))
    log_B = z - np.log(np.exp(z).sum(axis=0))  # the sum is at least 1, so this is finite
    return stc(log_B)


print(header)
assert report("orth+stc", orth_stc(A_hat, gamma=600)) == {"orth", "stc"}

A_hat[0, :, 0] -= 10  # now the first matrix loses all of column 0
B = orth(A_hat, gamma=600)
with np.errstate(invalid="ignore"):
    print("\ndividing:", (B / B.sum(axis=1, keepdims=True))[0, :, 0])
print("in logs: ", orth_stc(A_hat, gamma=600)[0, :, 0].round(3), "\n")
assert report("orth+stc", orth_stc(A_hat, gamma=600)) == {"stc"}

# %% [markdown]
# The first form gives NaN, "not a number", which is what a computer makes of 0 / 0. The second form
# does not, but see what that cost. The column must sum to 1, so the losing matrix takes back the
# edge that it lost most narrowly, and that edge now has two owners. So `orth+stc` is always
# stochastic, but it is orthogonal only when every edge has a clear lead *and* every matrix wins
# somewhere in each column.
#
# Its backward pass has two steps. Tutorial 5 gives the step through `stc`, which takes $G$ to
# $H = \partial E / \partial \log B$. For the step through the logarithm of crispmax, tutorial 6
# found that the shares $b_r$ of one edge have
# $\partial \log b_r / \partial z_k = \gamma ([r = k] - b_k)$. Multiply that by $H_r$ and sum over
# $r$, and the two steps are
#
# $$
# H = A \odot \Big( G - \text{column sums of } G \odot A \Big) ,
# \qquad
# \frac{\partial E}{\partial \hat A_k} = \gamma \Big( H_k - B_k \odot \sum_r H_r \Big) .
# $$

# %%
gamma = 2.0
A_hat, G = rng.normal(size=(2, 3, 4, 4))
A, B = orth_stc(A_hat, gamma), orth(A_hat, gamma)

H = A * (G - (G * A).sum(axis=1, keepdims=True))
dA_hat = gamma * (H - B * H.sum(axis=0))

measured = numerical_jacobian(lambda x: orth_stc(x, gamma), A_hat)
assert np.allclose(dA_hat.ravel(), measured @ G.ravel(), atol=1e-7)

both = minigcn.make_constraint("orth+stc", gamma=gamma)
A_library, cache = both.forward(A_hat)
assert np.allclose(A, A_library)
assert np.allclose(dA_hat, both.backward(G, cache)[0])
print("orth+stc promises:", both.guarantees)
print("stc+orth promises:", minigcn.make_constraint("stc+orth").guarantees)

# %% [markdown]
# ## One more chain: powers
#
# The paper compares its model with a *learned power map*, which learns one matrix $M$ and uses its
# powers, $A_k = M^k$. That is a chain too, because each power is made from the one before:
# $A_k = A_{k-1} M$. Call the whole gradient that arrives at $A_k$ by the name $D$. The rule for a
# product, from tutorial 3, sends it on to both factors: $A_{k-1}^\top D$ goes to $M$, and
# $D M^\top$ goes to $A_{k-1}$.
#
# What is new is that $A_{k-1}$ is used twice, once for the next power and once in the convolution.
# Where a value is used twice, its gradients add. So the convolution's $G_{k-1}$ joins in before we
# take the next step back.


# %%
def powers(M, K):
    return np.array([np.linalg.matrix_power(M, k + 1) for k in range(K)])


def powers_backward(G, A):
    M, D, dM = A[0], G[-1], 0
    for k in reversed(range(1, len(A))):
        dM = dM + A[k - 1].T @ D
        D = G[k - 1] + D @ M.T
    return dM + D  # the first power is M itself


M, G = rng.normal(size=(3, 3)), rng.normal(size=(4, 3, 3))
dM = powers_backward(G, powers(M, 4))
assert np.allclose(dM.ravel(), numerical_jacobian(lambda x: powers(x, 4), M) @ G.ravel())

power_map = nn.Powers(4)
assert np.allclose(dM, power_map.backward(G, power_map.forward(M[None])[1])[0])

# %% [markdown]
# That was the last one. You have now derived and checked every gradient in the paper.
#
# ## What to take away
#
# - Symmetry is its own backward pass. Its Jacobian has 1, not $\frac{1}{2}$, for a self-loop.
# - Jacobians multiply in forward order, each taken at its own input.
# - A later step can undo an earlier one. `sym+orth` and `orth+stc` keep both properties, and the
#   second is computed in logarithms.
# - Neither order of `sym` and `stc` keeps both. Tutorial 11 finds a way.
#
# Try the [exercises](exercises/exercise_07_symmetry_and_composition.py), then go on to
# [8. When a constraint pays](08_when_a_constraint_pays.py), which asks what the constraints are
# good for. You are also ready for [the assignment](assignment/README.md), in which you write the
# whole model yourself.
