"""The paper's model, built from minigcn's parts and trained: python examples/paper.py [SBU]

With no folder it uses synthetic clips. data/README.md says how to get SBU.
"""

import sys

import numpy as np

import minigcn
from minigcn import nn
from minigcn.skeletons.features import chunk, face_off
from minigcn.training import fit, shuffled

K, FILTERS, CHUNKS = 4, 8, 4  # matrices, filters, and the parts that a clip's time is cut into
CONSTRAINT, GAMMA = "orth+stc", 600.0  # γ rises to this as training goes on
rng = np.random.default_rng(0)

# 1. The data. A clip becomes X (n, s): for each of n joints, its mean position in each chunk.
data = minigcn.read_dataset(sys.argv[1]) if len(sys.argv) > 1 else minigcn.make_interactions()
train, test = minigcn.split(data, fold=5)


def arrays(clips):
    """X (clips, n, s), and the number of each clip's class."""
    X = [chunk(face_off(clip.frames, data.layout), CHUNKS) for clip in clips]
    return np.array(X), np.array([data.classes.index(clip.label) for clip in clips])


(X, y), (X_test, y_test) = arrays(train.clips), arrays(test.clips)
mean = X.mean(axis=0)
deviation = (X - mean).std()
X, X_test = (X - mean) / deviation, (X_test - mean) / deviation
(_, n, s), classes = X.shape, len(data.classes)


def weights(*shape):
    """Random weights whose variance is 1 / inputs, so that a signal keeps its size."""
    return rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))


# 2. The graph. Training moves the free matrices Â, and the constraint maps them to A (K, n, n).
# Each constraint says what deviation Â should start with.
constraint = minigcn.make_constraint(CONSTRAINT)
graph = nn.Learned(constraint.start_size * rng.normal(size=(K, n, n)), constraint)

# 3. The network: ReLU(Σₖ Aₖ X Wₖ + b), and then a linear map from all the joints to the classes.
network = nn.Sequential(
    conv=nn.PlainConv(graph, weights(K, s, FILTERS), np.zeros(FILTERS)),
    relu=nn.ReLU(),
    flatten=nn.Flatten(),
    readout=nn.Dense(weights(n * FILTERS, classes), np.zeros(classes)),
)

# 4. Training: forward, loss, backward and step, again and again. See minigcn/training/loop.py.
history = fit(
    network,
    shuffled(X, np.eye(classes)[y], size=64),
    nn.SoftmaxCrossEntropy,
    epochs=100,
    rate=0.01,
    operator_rate=0.03,
    weight_decay=0.003,
    schedule="cosine",
    gamma=GAMMA,
)
print(f"{data.name}: the loss fell from {history['loss'][0]:.2f} to {history['loss'][-1]:.2f}")

# 5. The test. Layers take the samples along the last axis, and give logits (classes, samples).
logits, _ = network.forward(np.moveaxis(X_test, 0, -1))
print(f"accuracy on {len(y_test)} new clips: {np.mean(logits.argmax(axis=0) == y_test):.1%}")

# 6. The constraints. Stochasticity is exact. Orthogonality needs one Âₖ to lead at each edge,
# and each Âₖ to lead somewhere in each column.
A, _ = graph.forward()
second, first = np.sort(A, axis=0)[-2:]
print(f"stochastic: every column sums to 1, within {np.abs(A.sum(axis=1) - 1).max():.0e}")
print(f"orthogonal: Aₖ ⊙ Aᵣ is at most 0.01 at {np.mean(first * second <= 0.01):.1%} of the edges")
