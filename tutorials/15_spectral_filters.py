# %% [markdown]
# # 15. Frequencies and over-smoothing
#
# A sound can be split into low and high frequencies, and a filter can turn each of them up or down.
# A signal on a graph can be split in the same way. This *spectral view* explains where the graph
# convolution came from, and why stacking many of them goes wrong.
#
# You need one fact from linear algebra. A symmetric $n \times n$ matrix $L$ has $n$ *eigenvectors*
# $u$, which are directions that it only stretches: $L u = \lambda u$. The factor $\lambda$ is that
# eigenvector's *eigenvalue*. The eigenvectors can be chosen perpendicular and of length 1, so any
# vector is a weighted sum of them.
#
# **You will learn**
#
# - what a frequency is on a graph;
# - how *Chebyshev filters* shape the frequencies without ever computing them;
# - why many layers make all the nodes alike, how fast that happens, and what prevents it.
#
# ## How rough is a signal?
#
# We use the karate club of tutorial 14, with adjacency matrix $B$ and degrees $d_i$. Its
# *normalised Laplacian* is $L = I - N$, where $N_{ij} = B_{ij} / \sqrt{d_i d_j}$. Like the $I - R$
# of tutorial 2, it compares each node with its neighbours, but it is symmetric.
#
# Take a signal $x$ with one number at each node, and divide each number by the square root of its
# node's degree. Now square the difference between the two ends of each edge, and add up those
# squares. When we expand them, $x_i^2 / d_i$ appears once for each of node $i$'s $d_i$ edges, and
# these terms make $\sum_i x_i^2 = x^\top x$. Each edge also gives a cross term $-2 N_{ij} x_i x_j$.
# The sum $x^\top N x$ counts every edge twice, as $ij$ and as $ji$, so the cross terms make
# $-x^\top N x$. Together,
#
# $$
# \sum_{\text{edges } ij} \Big( \frac{x_i}{\sqrt{d_i}} - \frac{x_j}{\sqrt{d_j}} \Big)^2
# = x^\top x - x^\top N x = x^\top L x .
# $$
#
# This number is small if neighbours agree, once each is divided by the root of its degree, and
# large if they differ. So it measures how *rough* the signal is. The smoothest signal is
# $x_i = \sqrt{d_i}$, whose roughness is 0. A constant signal is rougher than that, unless all the
# degrees are equal.
#
# For an eigenvector of length 1, the roughness is $u^\top L u = \lambda$. That is why we call
# $\lambda$ a *frequency*. It always lies between 0 and 2.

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
B = nx.to_numpy_array(club, weight=None)
side = np.array([1 if club.nodes[i]["club"] == "Officer" else -1 for i in club])
n, d, place = len(B), B.sum(axis=1), nx.kamada_kawai_layout(club, weight=None)
I, rng = np.eye(n), np.random.default_rng(0)

L = I - B / np.sqrt(np.outer(d, d))
frequencies, U = np.linalg.eigh(L)  # in rising order; the columns of U are the eigenvectors

x = rng.normal(size=n)
roughness = sum((x[i] / d[i] ** 0.5 - x[j] / d[j] ** 0.5) ** 2 for i, j in club.edges)
assert np.isclose(roughness, x @ L @ x)

constant = np.ones(n) / n**0.5  # of length 1
print(f"a constant has roughness {constant @ L @ constant:.2f}")
print("the lowest frequencies are", abs(frequencies[:3]).round(2))
assert np.allclose(abs(U[:, 0]), np.sqrt(d / d.sum())) and constant @ L @ constant > frequencies[1]


def draw(signals, limit):
    """The club once for each signal, with its nodes coloured by their values."""
    figure, axes = plt.subplots(1, len(signals), figsize=(9, 2.5), layout="constrained")
    style = {"cmap": "RdBu", "vmin": -limit, "vmax": limit, "edgecolors": "0.4", "linewidths": 0.5}
    for ax, (title, values) in zip(axes, signals.items(), strict=True):
        nx.draw(club, place, ax, node_color=values, node_size=60, edge_color="0.85", **style)
        ax.set_title(title, fontsize=11)
    figure.colorbar(ax.collections[0], ax=axes, shrink=0.8)
    return figure


figure = draw({f"λ = {abs(frequencies[k]):.2f}": U[:, k] for k in (0, 1, 2, n - 1)}, limit=0.4)
show(figure, "Four eigenvectors on the club, from one sign everywhere to neighbours that differ")

agree = np.mean(np.sign(U[:, 1]) == side)
print(f"the sign of the second eigenvector matches the split for {max(agree, 1 - agree):.0%}")
assert max(agree, 1 - agree) > 0.9

# %% [markdown]
# The lowest frequency has the same sign everywhere, and is strongest at the members with the most
# friends. The next changes sign once, across the graph's narrowest part, and that is very nearly
# where the club split. It found this with no labels at all. In the highest frequency, neighbours
# pull against each other.
#
# ## Filters
#
# Put the eigenvectors in the columns of $U$. Then $U^\top x$ says how much of each frequency a
# signal holds, and multiplying by $U$ puts the signal together again. A *spectral filter* scales
# each frequency by a gain $g(\lambda)$ in between:
#
# $$
# y = U \, \mathrm{diag}\big(g(\lambda)\big) \, U^\top x .
# $$
#
# This has two drawbacks. Finding $U$ takes about $n^3$ operations, and each output may depend on
# every node, however far away.
#
# Both vanish if $g$ is a polynomial. Since $L u = \lambda u$, we have $L^k u = \lambda^k u$. So the
# filter with gain $\sum_k \theta_k \lambda^k$ is just the matrix $\sum_k \theta_k L^k$, which needs
# no eigenvectors. And $L^k$ reaches only $k$ edges away, as the powers of $B$ did in tutorial 1.
#
# ## Chebyshev filters
#
# Plain powers make poor building blocks, because high powers look much alike, and their sizes
# differ hugely. The *Chebyshev polynomials* $T_k$ are better. On the range from $-1$ to $1$, each
# of them swings between $-1$ and $1$, and each makes one more swing than the last. They follow from
# a short rule:
#
# $$
# T_0(z) = 1 , \qquad T_1(z) = z , \qquad T_k(z) = 2 z \, T_{k-1}(z) - T_{k-2}(z) .
# $$
#
# To use them, we move the frequencies into that range, with
# $\tilde L = 2 L / \lambda_\text{max} - I$, and apply the same rule to matrices.


# %%
def chebyshev(L, K):
    """The stack T₀ … T_{K−1} of the rescaled Laplacian, (K, n, n)."""
    rescaled = 2 * L / np.linalg.eigvalsh(L)[-1] - I
    T = [I, rescaled]
    while len(T) < K:
        T.append(2 * rescaled @ T[-1] - T[-2])
    return np.stack(T[:K])


T = chebyshev(L, 6)
assert np.allclose(T, graphs.chebyshev(B, 6))

z = np.clip(2 * frequencies / frequencies[-1] - 1, -1, 1)
distance = nx.floyd_warshall_numpy(club, weight=None)  # in edges, between every two members
for k in range(6):
    gains = np.cos(k * np.arccos(z))  # a closed form of the k-th polynomial
    assert np.allclose(T[k], U @ np.diag(gains) @ U.T)  # so it is a spectral filter
    assert not T[k][distance > k].any()  # and it reaches only k edges

# %% [markdown]
# A layer with these filters, known as *ChebNet*, is $\sum_k T_k(\tilde L) \, X W_k$. That is the
# paper's layer $\sum_k A_k X W_k$, with a particular fixed choice of the $A_k$. So there is no new
# gradient to derive, and the library's convolution can learn such a filter as it is.
#
# Let us have it learn one that keeps only the middle frequencies. We show it random signals and
# their filtered versions, and have `fit` descend on the mean squared error. With one feature and
# one filter, each $W_k$ is a single number $\theta_k$.


# %%
def wanted(frequency):
    return np.exp(-8 * (frequency - 0.8) ** 2)


X = rng.normal(size=(n, 1, 64))  # (nodes, features, batch)
target = (U @ np.diag(wanted(frequencies)) @ U.T @ X[:, 0])[:, None]

figure, ax = plt.subplots(figsize=(6.5, 3.4), layout="constrained")
grid = np.linspace(0, frequencies[-1], 200)
ax.plot(grid, wanted(grid), color="0.8", lw=5, label="wanted")
errors = []
for K, colour, line in zip((2, 4, 8), plots.COLOURS, (":", "--", "-"), strict=False):
    layer = nn.GraphConv(nn.Fixed(chebyshev(L, K)), np.zeros((K, 1, 1)), None)
    history = fit(layer, [(X, target)], nn.SquaredError, epochs=300, rate=0.02)
    errors.append(history["loss"][-1])
    gain = np.polynomial.chebyshev.chebval(2 * grid / grid[-1] - 1, layer.W.ravel())
    ax.plot(grid, gain, line, color=colour, label=f"learned, K = {K}")
ax.plot(frequencies, np.full(n, -0.25), "|", color="0.3", label="the club's frequencies")
ax.set(xlabel="frequency λ", ylabel="gain")
ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
show(figure, "With more Chebyshev terms, the learned gain follows the wanted bump more closely")

assert errors[0] > errors[1] > 10 * errors[2]
assert minigcn.check_gradients(layer, X[:, :, :2]).ok

# %% [markdown]
# More terms give a sharper filter, at the price of reaching further across the graph.
#
# ## Over-smoothing
#
# The layer of tutorial 14 goes the other way, and uses a single matrix, which we call $S$ here. It
# is the $N$ of the graph with a self-loop added at every node, so $S = I - L'$, where $L'$ is that
# graph's Laplacian. If $L' u = \lambda u$, then $S u = (1 - \lambda) u$, so its gain is
# $1 - \lambda$. That is 1 at frequency zero, and smaller in size at every other, which makes it a
# *low-pass* filter: it smooths.
#
# Stack $r$ such layers, leaving out their weights and ReLUs, and the gain is $(1 - \lambda)^r$.
# Every frequency but the lowest dies away. Whatever the signal was, it ends as a multiple of the
# lowest eigenvector, which is $\sqrt{d_i + 1}$ now that each node has a loop. So all that is left
# to tell two nodes apart is their degrees. This is called *over-smoothing*. The last difference to
# go is the one whose gain is next largest in size. Call that gain $\mu$: the differences shrink by
# a factor of about $\mu$ with each layer.
#
# It is easiest to see with the operator $R$ that takes the mean of a node and its neighbours.
# Applying $R$ is the same as multiplying each node by $\sqrt{d_i + 1}$, applying $S$, and dividing
# again. So it has the same gains as $S$, but its lowest frequency is a constant signal, and the
# nodes end up exactly alike. We give each member a noisy clue to their side: $+1$ or $-1$, plus
# noise that is larger than that.

# %%
R = (B + I) / (d + 1)[:, None]
S, root = graphs.kipf(B)[0], np.sqrt(d + 1)
gains = np.linalg.eigvalsh(S)
assert np.allclose(R @ x, S @ (root * x) / root)
assert np.allclose(np.sort(np.linalg.eigvals(R).real), gains)

end = np.linalg.matrix_power(S, 300) @ x
assert np.allclose(end / root, end[0] / root[0]) and not np.allclose(end, end[0])

clues = side[:, None] + 2 * rng.normal(size=(n, 1000))  # 1,000 independent tries, side by side
smoothed = [clues]
for _ in range(60):
    smoothed.append(R @ smoothed[-1])

figure = draw({f"after {r} layers": smoothed[r][:, 0] for r in (0, 2, 8, 60)}, limit=2)
show(figure, "Noise gives way to the two sides, and then every node takes the same value")

spread, mu = [signal.std(axis=0).mean() for signal in smoothed], np.sort(abs(gains))[-2]
print(f"the last layer shrinks the spread by {spread[60] / spread[59]:.3f}, and μ is {mu:.3f}")
assert np.isclose(spread[60] / spread[59], mu, atol=1e-3)

# %% [markdown]
# <!-- movable: smoothing -->
#
# Why do a few layers help? The noise is independent from member to member, and such noise is spread
# evenly over all 34 eigenvectors, low and high alike. The split lies mostly in just one of them,
# the second. We can measure that by each eigenvector's share of a signal's sum of squares.

# %%
noise = clues - side[:, None]
for name, signals in {"noise": noise, "split": side[:, None]}.items():
    shares = ((U.T @ signals) ** 2).sum(axis=1) / (signals**2).sum()
    print(f"{name}: {shares[1]:3.0%} in the second eigenvector, {shares[2:].sum():.0%} above it")
    assert shares[1] > 0.6 if name == "split" else np.allclose(shares, 1 / n, atol=0.005)

# %% [markdown]
# So a filter that keeps only the lowest few frequencies loses most of the noise, and little of the
# split. Many layers remove the split too. To measure that, we guess each member's side from the
# sign of their value.
#
# We also try a cure. If every layer mixes a share $\alpha$ of the original signal back in,
#
# $$
# x_{r+1} = (1 - \alpha) \, R \, x_r + \alpha \, x_0 ,
# $$
#
# then the signal settles where $x_{r+1} = x_r$. On a signal of one frequency, $R$ just multiplies
# by $1 - \lambda$, so the settled signal obeys
# $x = (1 - \alpha)(1 - \lambda) \, x + \alpha \, x_0$. Solving for $x$ gives $x_0$ times the gain
# $\alpha / (1 - (1 - \alpha)(1 - \lambda))$. It still favours the low frequencies, but it is never
# zero.

# %%
restarted = [clues]
for _ in range(60):
    restarted.append(0.9 * R @ restarted[-1] + 0.1 * clues)

figure, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
right = {}
runs = {"means alone": smoothed, "with α = 0.1 of the start": restarted}
for (name, signals), colour, line in zip(runs.items(), plots.COLOURS, ("-", "--"), strict=False):
    right[name] = [100 * np.mean(np.sign(signal) == side[:, None]) for signal in signals]
    ax.plot(right[name], line, color=colour, label=name)
ax.axhline(50, color="0.6", ls=":", label="a blind guess")
ax.set(xlabel="layers", ylabel="members on the right side (%)")
ax.legend(frameon=False, loc="center right")
show(figure, "Accuracy rises for a few layers and then falls to chance, unless the start is kept")

alone, kept = right.values()
print(f"means alone: {alone[0]:.0f}% at first, {max(alone):.0f}% at best, {alone[-1]:.0f}% at last")
print(f"keeping some of the start: {kept[-1]:.0f}% at last")
assert max(alone) > alone[0] + 10 and alone[-1] < 55 and kept[-1] > alone[0] + 5

# %% [markdown]
# A trained network has weights that can push back against this, but it has to fight its own graph
# to do so. That is one reason why graph networks are often only two or three layers deep. Deeper
# ones give each node a way to keep its own signal, such as the self term of tutorial 13, or the
# residual path of tutorial 17.
#
# ## What to take away
#
# - The eigenvectors of the Laplacian are a graph's waves, and its eigenvalues say how rough each
#   one is.
# - A polynomial in the Laplacian is a filter that is local and needs no eigenvectors. ChebNet is
#   the paper's layer with Chebyshev polynomials as its $A_k$.
# - Taking means is a low-pass filter. A little removes noise, and a lot makes all the nodes alike.
#
# Try the [exercises](exercises/exercise_15_spectral_filters.py), then go on to [16.
# Attention](16_attention.py).
