# %% [markdown]
# # 3. Backpropagation by hand
#
# In the last tutorial we set the filters by hand. Now the computer will find them. The numbers that
# it may change, such as the filters and biases, are called *weights* or *parameters*. We need one
# number, the *loss* $E$, that says how wrong the network's answers are. We also need the derivative
# of $E$ with respect to every weight, and all those derivatives together are called the *gradient*.
# *Training* then means changing the weights, again and again, a little in the direction that lowers
# the loss.
#
# **You will learn**
#
# - one rule, for the matrix product, that gives nearly every gradient in the network;
# - how to check a gradient with finite differences, and three ways in which that check misleads;
# - how to train a first model, in plain NumPy.
#
# ## The idea
#
# The network is a chain of simple steps. It aggregates, filters and applies ReLU, as in tutorial 2.
# Then a *readout*, which is one more matrix product, turns the result into a score $S$ for each
# class. Last, the loss compares the scores with the label. Computing those steps in order is called
# the *forward pass*.
#
# *Backpropagation* finds the gradient by walking the chain in reverse, in a *backward pass*. Each
# step is handed the gradient of the loss with respect to its output. From that it works out the
# gradient with respect to its inputs, and hands it on to the step before.
#
# We write $dY$ for $\partial E / \partial Y$, in the text and in the code. **It always has the
# shape of $Y$**: one number for each entry, saying how fast $E$ rises with that entry.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import nn, plots

BLUE, ORANGE = plots.COLOURS[:2]

steps = ["aggregate\nwith A", "filter\nwith W, b", "ReLU", "read out\nwith V, a", "loss"]
figure, ax = plt.subplots(figsize=(9, 2.1))
for x, name in enumerate("XZYHSE"):
    ax.text(x, 1, name, color=BLUE, size=15, ha="center", va="center")
    ax.text(
        x, 0, "1" if name == "E" else f"d{name}", color=ORANGE, size=15, ha="center", va="center"
    )
for x, step in enumerate(steps):
    ax.text(x + 0.5, 0.5, step, ha="center", va="center", bbox={"fc": "0.94", "lw": 0})
    ax.annotate("", (x + 0.8, 1), (x + 0.2, 1), arrowprops={"arrowstyle": "->", "color": BLUE})
    ax.annotate("", (x + 0.2, 0), (x + 0.8, 0), arrowprops={"arrowstyle": "->", "color": ORANGE})
ax.set(xlim=(-0.2, 5.2), ylim=(-0.2, 1.2))
ax.set_axis_off()
show(figure, "Values flow forward from X to the loss E, and gradients flow back")

# %% [markdown]
# ## The rule for a product
#
# Let $Y = Z W$, and suppose that we know $dY$. The weight $W_{fc}$ reaches the loss through the
# entries of $Y$, and the chain rule adds up all the ways:
#
# $$
# dW_{fc} = \sum_{i} \sum_{c'} dY_{ic'} \, \frac{\partial Y_{ic'}}{\partial W_{fc}}.
# $$
#
# Since $Y_{ic'} = \sum_{f'} Z_{if'} W_{f'c'}$, the derivative is $Z_{if}$ when $c' = c$, and zero
# otherwise. One sum is left, and it is a matrix product. The same steps work for $Z_{if}$, which
# appears only in row $i$ of $Y$, with the factor $W_{fc}$:
#
# $$
# dW_{fc} = \sum_i Z_{if} \, dY_{ic}, \qquad dZ_{if} = \sum_c dY_{ic} \, W_{fc}.
# $$
#
# In matrices,
#
# $$
# Y = Z W \quad \Longrightarrow \quad dW = Z^\top dY, \qquad dZ = dY \, W^\top.
# $$
#
# To get the gradient of one factor, **put $dY$ in its place and transpose the other**.
#
# ## Three smaller rules
#
# **Whatever is reused, sums.** The bias $b_c$ is added to $Y_{ic}$ at every node, each time with
# derivative 1, so $db_c = \sum_i dY_{ic}$. For the same reason, the gradient of a weight is summed
# over the clips in a batch.
#
# **ReLU is a gate.** $H = \max(Y, 0)$ has slope 1 where $Y$ is positive and 0 where it is negative.
# So $dY$ is $dH$ where $Y \gt 0$, and zero elsewhere.
#
# **A reshape only moves entries**, so its backward pass moves them back.
#
# ## The loss
#
# Scores can be any numbers, but we would like probabilities. The *softmax* takes the exponential of
# each of a clip's scores, which makes it positive, and divides by the total, so that they sum to 1.
# Our loss, the *cross-entropy*, is minus the logarithm of the probability given to the true class
# $y$. It is 0 if the network is sure and right, and large if it is sure and wrong:
#
# $$
# p_k = \frac{e^{S_k}}{\sum_q e^{S_q}}, \qquad E = -\log p_y = -S_y + \log \sum_q e^{S_q}.
# $$
#
# Differentiate the two terms with respect to $S_k$. The first gives $-1$ if $k = y$, and 0 if not.
# Call that $-t_k$. The vector $t$ has a 1 at the true class and zeros elsewhere, and is called the
# label's *one-hot* form. For the second term, the logarithm gives one over the sum, and only one
# term of that sum depends on $S_k$. So we get $e^{S_k} / \sum_q e^{S_q}$, which is $p_k$ again. The
# loss of a batch is the mean over its $N$ clips, so we also divide by $N$:
#
# $$
# dS = (p - t) / N.
# $$
#
# The gradient is the error itself: what we predicted, less what was true.
#
# ## All of it, in code
#
# The batch is the last axis, so each of the $N$ clips is a column, and the products are transposed:
# node $i$ has features $Z_i$ of shape $(s, N)$, and $C$ filters give it $Y_i = W^\top Z_i + b$.
#
# The readout stacks the $n$ nodes' outputs into one long column for each clip. Its weights $V$ have
# a row for each entry of that column, and a column for each class. Its bias is $a$.
#
# For $S = V^\top H$, the rule gives $dH = (V^\top)^\top dS$ and $d(V^\top) = dS \, H^\top$, which
# we transpose to get $dV$. $W$ goes the same way, but every node reuses it, so its gradient sums.
#
# | Forward | Shape | Backward |
# | --- | --- | --- |
# | $Y_i = W^\top Z_i + b$ | $(C, N)$ | $dW = \sum_i Z_i \, dY_i^\top$, and $db$ sums $dY$ |
# | $H$ stacks the $\max(Y_i, 0)$ | $(nC, N)$ | $dY$ is $dH$ unstacked, where $Y \gt 0$ |
# | $S = V^\top H + a$ | (classes, $N$) | $dH = V \, dS$, $dV = H \, dS^\top$, and $da$ sums $dS$ |
#
# `forward` returns a *cache* of the values that `backward` will need. Read one function downwards
# and the other upwards.


# %%
def forward(params, A, X, T):
    """The loss for signals X (n, s, N) and one-hot labels T (classes, N)."""
    n, s, N = X.shape
    Z = (A @ X.reshape(n, -1)).reshape(X.shape)  # (n, s, N)
    Y = params["W"].T @ Z + params["b"][:, None]  # (n, filters, N)
    H = np.maximum(Y, 0).reshape(-1, N)  # (n filters, N)
    S = params["V"].T @ H + params["a"][:, None]  # (classes, N)
    S = S - S.max(axis=0)  # changes no probability, and keeps exp from overflowing
    log_p = S - np.log(np.exp(S).sum(axis=0))
    return -(T * log_p).sum() / N, (Z, Y, H, np.exp(log_p))


def backward(params, T, cache):
    Z, Y, H, p = cache
    dS = (p - T) / T.shape[1]
    dV, da, dH = H @ dS.T, dS.sum(axis=1), params["V"] @ dS
    dY = dH.reshape(Y.shape) * (Y > 0)
    dW, db = (Z @ dY.mT).sum(axis=0), dY.sum(axis=(0, 2))  # .mT transposes each node's matrix
    return {"W": dW, "b": db, "V": dV, "a": da}


def initial(n, s, filters, classes, rng):
    """Random weights of variance 1 / inputs, so that each layer keeps the signal's size."""
    W = rng.normal(size=(s, filters)) / np.sqrt(s)
    V = rng.normal(size=(n * filters, classes)) / np.sqrt(n * filters)
    return {"W": W, "b": np.zeros(filters), "V": V, "a": np.zeros(classes)}


# %% [markdown]
# We stop at $dW$, because here $X$ is data and $A$ is fixed. The next tutorial derives the
# convolution's other two gradients, $dA$ and $dX$.
#
# ## Check it
#
# A wrong gradient seldom crashes. It often even trains, only worse. So we measure each derivative
# a second time, with nothing but `forward`: nudge one entry up and down by $h$, and take the slope.
#
# $$
# \frac{\partial E}{\partial w} \approx \frac{E(w + h) - E(w - h)}{2h}.
# $$
#
# Because it nudges to both sides, this is called a *central difference*. It costs two forward
# passes for *each weight*, where backpropagation gets them all in one pass back. So we check on a
# tiny network. Its sizes all differ, so that a sum along the wrong axis cannot go unnoticed. We
# report the *relative error*, which is the size of the difference between the two gradients,
# divided by the size of one of them.


# %%
def numerical_gradient(f, x, h=1e-5):
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        nudge = np.zeros_like(x)
        nudge[index] = h
        gradient[index] = (f(x + nudge) - f(x - nudge)) / (2 * h)
    return gradient


def relative_error(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


rng = np.random.default_rng(0)
A, X = rng.normal(size=(5, 5)), rng.normal(size=(5, 2, 6))  # 5 nodes, 2 features, 6 clips
T = np.eye(3)[:, rng.integers(3, size=6)]  # 3 classes
params = initial(n=5, s=2, filters=4, classes=3, rng=rng)


def loss_in(name, params, dtype=np.float64, A=A):
    """The tiny network's loss as a function of one parameter."""
    others = {key: value.astype(dtype) for key, value in params.items()}
    return lambda x: forward(others | {name: x}, *(a.astype(dtype) for a in (A, X, T)))[0]


grads = backward(params, T, forward(params, A, X, T)[1])
for name in params:
    error = relative_error(numerical_gradient(loss_in(name, params), params[name]), grads[name])
    print(f"d{name}: relative error {error:.0e}")
    assert error < 1e-8

# %% [markdown]
# The library splits the same network into layers, each with its own `forward` and `backward`.
# `Sequential` calls the first of those on each layer in order, and then the second in reverse
# order. Every `backward` takes the gradient of its output and the cache, and returns two things:
# the gradient of its input, and a dictionary with the gradients of its parameters. The last output
# is $E$ itself, and $\partial E / \partial E = 1$, which is why we start with
# `backward(1.0, caches)`.
#
# `check_gradients` is a more careful version of our check, for any such layer. Its report has a row
# for the input and for each parameter. The row says how many entries were compared, gives the
# largest errors, and shows the worst entry. If a gradient is wrong, the report also names the
# guilty layer, and says what the error looks like.

# %%
network = nn.Sequential(
    conv=nn.GraphConv(nn.Fixed(A[None]), params["W"][None], params["b"]),  # [None] makes K = 1
    relu=nn.ReLU(),
    flatten=nn.Flatten(),
    readout=nn.Dense(params["V"], params["a"]),
    loss=nn.SoftmaxCrossEntropy(T),
)
E, caches = network.forward(X)
_, theirs = network.backward(1.0, caches)

assert np.isclose(E, forward(params, A, X, T)[0])
for ours, name in zip("WbVa", ["conv.W", "conv.b", "readout.W", "readout.b"], strict=True):
    assert np.allclose(grads[ours], theirs[name])

report = minigcn.check_gradients(network, X)
print(report)
assert report.ok

# %% [markdown]
# ## When the check misleads
#
# ### The step size
#
# Why did we take $h = 10^{-5}$, and not something smaller? A *Taylor series* writes a function's
# value near a point in terms of its derivatives $E'$, $E''$ and so on at that point:
#
# $$
# E(w \pm h) = E \pm h E' + \tfrac{h^2}{2} E'' \pm \tfrac{h^3}{6} E''' + \dots
# $$
#
# When we subtract one side from the other, the terms with even powers of $h$ cancel. Dividing by
# $2h$ leaves $E' + \frac{h^2}{6} E'''$, so the estimate has an error that shrinks like $h^2$. That
# speaks for a small $h$.
#
# But a computer also rounds each value of $E$, by about $u E$. Here $u$ is the precision of the
# number type: about $10^{-16}$ for NumPy's usual `float64`, and $10^{-7}$ for the shorter
# `float32`. Dividing by a tiny $h$ magnifies that rounding. Adding the two errors gives
#
# $$
# \text{error} \approx \frac{h^2}{6} \lvert E''' \rvert + \frac{u \lvert E \rvert}{h}.
# $$
#
# If $E$ and its derivatives are of size 1, the two terms meet near $h = u^{1/3}$, where the error
# is about $u^{2/3}$. We try it on $V$, which comes after the ReLU, so that the loss is smooth.

# %%
hs = np.logspace(-12, 0, 25)
figure, ax = plt.subplots(figsize=(6.5, 3.6), layout="constrained")
best = {}
for dtype, colour, marker in [(np.float64, BLUE, "o"), (np.float32, ORANGE, "s")]:
    f, V = loss_in("V", params, dtype), params["V"].astype(dtype)
    errors = [relative_error(numerical_gradient(f, V, h), grads["V"]) for h in hs]
    u, best[dtype] = np.finfo(dtype).eps, min(errors)
    print(
        f"{dtype.__name__}: least error {min(errors):.0e} at h = {hs[np.argmin(errors)]:.0e}"
        f"  (predicted {u ** (2 / 3):.0e} at h = {u ** (1 / 3):.0e})"
    )
    ax.loglog(hs, errors, marker=marker, ms=4, color=colour, label=dtype.__name__)
ax.text(2e-12, 1e-9, "rounding:\nerror ∝ 1 / h")
ax.text(3e-3, 1e-9, "curvature:\nerror ∝ h²")
ax.set(xlabel="step h", ylabel="relative error of the estimate")
ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(0.02, 0.88))
show(figure, "The error against the step is a V. In float32 its lowest point is far higher")

# %% [markdown]
# <!-- movable: step -->
#
# ### float32
#
# The gradient was right at every point of that figure. Only the measurement changed. In float32,
# the step that served us so well makes correct code look wrong, and even the best step leaves over
# ten thousand times the error of float64. Train in float32 if you like, but **check in float64**.

# %%
in_float32 = numerical_gradient(loss_in("V", params, np.float32), params["V"].astype(np.float32))
print(f"float32 with h = 1e-5: relative error {relative_error(in_float32, grads['V']):.0e}")
assert best[np.float32] > 1e4 * best[np.float64]

# %% [markdown]
# ### Kinks
#
# Taylor's series needs a smooth function, and ReLU has a corner at zero, called a *kink*. If an
# input lies within $h$ of zero, the two nudges land on different sides of it, and we measure a
# blend of the two slopes.

# %%
h, y = 0.1, np.linspace(-0.3, 0.3, 601)
measured = (np.maximum(y + h, 0) - np.maximum(y - h, 0)) / (2 * h)

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 2.7), layout="constrained")
left.plot(y, np.maximum(y, 0), color=BLUE, label="ReLU")
left.plot([0.03 - h, 0.03 + h], [0, 0.03 + h], "o--", color=ORANGE, label="nudges about y = 0.03")
left.set(xlabel="y", ylabel="ReLU(y)")
right.plot(y, y > 0, color=BLUE, label="true")
right.plot(y, measured, "--", color=ORANGE, label="measured")
right.set(xlabel="y", ylabel=f"slope, with h = {h}")
left.legend(frameon=False)
right.legend(frameon=False, loc="upper left")
show(figure, "Near the corner of ReLU, the measured slope is a ramp where the true one is a step")

# %% [markdown]
# That may look like a rare accident, but it happens every time that a node has no neighbours. Such
# a node gathers zeros, and the bias starts at zero, so its $Y$ sits exactly on the corner. The cure
# is to move off the corner and check again.

# %%
lonely = A.copy()
lonely[0] = 0  # node 0 takes from nobody
for label, b in [("on the kink", np.zeros(4)), ("beside it  ", np.full(4, 0.01))]:
    moved = params | {"b": b}
    db = backward(moved, T, forward(moved, lonely, X, T)[1])["b"]
    error = relative_error(numerical_gradient(loss_in("b", moved, A=lonely), b), db)
    print(f"{label}  relative error of db {error:.0e}")
    assert (error < 1e-8) == b.any()

# %% [markdown]
# So when a check fails, try another step, float64, and another point. A real bug survives all three
# changes, and these false alarms do not.
#
# ## Train a first model
#
# We take the synthetic clips and the signal of tutorial 1. For $A$ we use a mean over each joint
# and its neighbours.
#
# A model can learn its *training* clips by heart, so we judge it on *test* clips that it has never
# seen. The library deals the pairs of people into five groups, called *folds*, and we keep the
# fifth for the test. Networks train best on inputs of about size 1, so we also subtract a mean and
# divide by a standard deviation. Both come from the training clips alone, because nothing about the
# test may leak into training.

# %%
from minigcn.skeletons.features import chunk, face_off

data = minigcn.make_interactions(seed=0)
train, test = minigcn.split(data, fold=5)  # the pairs of people form five folds: test on the last


def arrays(part):
    # `face_off` centres a clip, and turns it so that person B stands along +x from person A.
    X = np.stack([chunk(face_off(clip.frames, data.layout), 4) for clip in part.clips], axis=-1)
    labels = [data.classes.index(clip.label) for clip in part.clips]
    return X, np.eye(len(data.classes))[:, labels]


(X_train, T_train), (X_test, T_test) = arrays(train), arrays(test)
mean = X_train.mean(axis=-1, keepdims=True)
deviation = (X_train - mean).std()
X_train, X_test = (X_train - mean) / deviation, (X_test - mean) / deviation

links = data.layout.adjacency() + np.eye(30)
skeleton = links / links.sum(axis=1, keepdims=True)
print("training:", X_train.shape, " test:", X_test.shape)

# %% [markdown]
# The gradient points in the direction in which the loss rises fastest, so we take a small step the
# other way. That is *gradient descent*. The factor that sets the size of the step, here 0.05, is
# the *learning rate*. With *momentum*, each step also keeps a share of the one before, which evens
# out zigzags and speeds up long descents. We keep nine tenths, which is the usual choice.

# %%
weights = initial(n=30, s=12, filters=8, classes=8, rng=np.random.default_rng(0))
velocity = dict.fromkeys(weights, 0.0)
history = []

for _ in range(200):
    E, cache = forward(weights, skeleton, X_train, T_train)
    history.append((E, forward(weights, skeleton, X_test, T_test)[0]))
    for name, gradient in backward(weights, T_train, cache).items():
        velocity[name] = 0.9 * velocity[name] + gradient
        weights[name] -= 0.05 * velocity[name]


def predict(X, T):
    *_, p = forward(weights, skeleton, X, T)[1]
    return p.argmax(axis=0)


fitted = np.mean(predict(X_train, T_train) == T_train.argmax(axis=0))
counts = T_test @ np.eye(8)[predict(X_test, T_test)]  # true class by predicted class
accuracy = np.trace(counts) / counts.sum()
print(f"synthetic clips: {fitted:.0%} right in training, {accuracy:.0%} in the test")
assert fitted > accuracy > 0.5

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.7), layout="constrained")
for losses, name, colour in zip(
    np.transpose(history), ["training", "test"], [BLUE, ORANGE], strict=True
):
    left.plot(losses, color=colour, label=name)
left.axhline(np.log(8), color="0.6", ls=":", label="a blind guess: log 8")
left.set(xlabel="step", ylabel="cross-entropy", ylim=(0, None))
left.legend(frameon=False, loc="center right")
names = data.classes
plots.matrix(right, counts, "test clips", names, names, xlabel="predicted", ylabel="true")
show(figure, "The training and test losses, and which classes the model confuses")

# %% [markdown]
# The table on the right is called a *confusion matrix*. Each cell counts the test clips of its
# row's class that were given its column's label, so the right answers lie on the diagonal.
#
# A blind guess would get one clip in eight. It gives the true class a probability of $1/8$, and so
# has a loss of $\log 8$, which is the dotted line on the left. The model has learned a good deal
# more than that. But it does better on the clips that it has seen than on new people: it
# *overfits*. Keep that gap in mind. We are about to give the network many more parameters, and the
# paper's constraints are there to rein them in.
#
# ## What to take away
#
# - $dY$ has the shape of $Y$. For a product, put $dY$ in the factor's place and transpose the
#   other. Whatever is reused, sums.
# - Softmax with cross-entropy starts the backward pass with $(p - t) / N$.
# - Check each gradient with central differences: in float64, with $h$ near $10^{-5}$, away from
#   kinks, and on sizes that all differ.
#
# Try the [exercises](exercises/exercise_03_backpropagation.py), then go on to
# [4. Learning the graph](04_learning_the_graph.py).
