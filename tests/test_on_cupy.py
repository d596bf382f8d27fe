"""Every estimator that takes `device`, on a stand-in for CuPy. No GPU is involved."""

import cupy_stand_in
import numpy as np
import pytest
from cupy_stand_in import TRANSFERS
from numpy.testing import assert_allclose
from scipy import sparse

import minigcn
from minigcn import (
    GCNClassifier,
    GCNRegressor,
    Graph,
    GraphClassifier,
    LinkPredictor,
    NodeClassifier,
)
from minigcn.graphs import segment_sum
from minigcn.training.descent import Descent

pytestmark = pytest.mark.filterwarnings("ignore::minigcn.DataWarning")

RNG = np.random.default_rng(0)
Y = np.arange(90) % 3
X = RNG.normal(size=(3, 5, 4))[Y] + RNG.normal(size=(90, 5, 4))
EDGES = [(i, (i + step) % 90) for i in range(90) for step in (3, 6, 7)]
DENSE = Graph(X[:, 0], EDGES)
WORDS = Graph(sparse.csr_array(1.0 * (RNG.random((90, 120)) < 0.05)), EDGES, directed=True)
MOLECULES = [
    Graph(x, [(i, i + 1) for i in range(2 + label)]) for x, label in zip(X, Y, strict=True)
]
SPLIT = np.arange(30), np.arange(30, 60)

# The estimator, its settings, the arguments of `fit`, and what it is asked about.
CASES = [
    (GCNClassifier, {}, (X, Y), X),
    (GCNClassifier, {"recipe": "deep", "filters": 4}, (X, Y), X),
    (GCNRegressor, {}, (X, X[:, 0]), X),
    (NodeClassifier, {}, (DENSE, Y, *SPLIT), DENSE),
    (NodeClassifier, {"conv": "gcn", "smooth": True, "epochs": 7}, (WORDS, Y), WORDS),
    *[(NodeClassifier, {"conv": x}, (WORDS, Y), WORDS) for x in ("sage", "gat", "gin", "learned")],
    (NodeClassifier, {"conv": "gin"}, (DENSE, Y), DENSE),
    (NodeClassifier, {"conv": "learned", "constraint": "sym+orth+stc"}, (DENSE, Y), DENSE),
    (GraphClassifier, {"layers": 2, "pool": "mean"}, (MOLECULES, Y), MOLECULES),
    (GraphClassifier, {"layers": 2, "conv": "gat"}, (MOLECULES, Y), MOLECULES),
    (LinkPredictor, {}, (DENSE,), [(0, 3), (0, 40)]),
    (LinkPredictor, {}, (WORDS,), [(0, 3), (0, 40)]),
    (LinkPredictor, {"conv": "sage"}, (Graph(None, EDGES),), [(0, 3), (0, 40)]),
]


@pytest.fixture(scope="module")
def cupy():
    with cupy_stand_in.installed() as module:
        yield module


@pytest.fixture
def in_steps(monkeypatch):
    """The transfers between the start of an epoch and each of its steps, after the first epoch."""
    found, begin_epoch, step = [], Descent.begin_epoch, Descent.step

    def begin(self):
        TRANSFERS.clear()
        begin_epoch(self)

    def counted(self, grads):
        step(self, grads)
        if self.epoch:
            found.append(list(TRANSFERS))

    monkeypatch.setattr(Descent, "begin_epoch", begin)
    monkeypatch.setattr(Descent, "step", counted)
    return found


def answer(model, asked):
    return getattr(model, "predict_proba", model.predict)(asked)


@pytest.mark.parametrize(
    "kind, settings, data, asked", CASES, ids=[f"{x[0].__name__}{x[1]}" for x in CASES]
)
def test_an_estimator_trains_saves_and_loads(cupy, in_steps, tmp_path, kind, settings, data, asked):
    settings = {"epochs": 3} | settings
    model = kind(**settings, device="cuda").fit(*data)
    assert in_steps and not any(in_steps)
    assert all(isinstance(p, cupy.ndarray) for p in model.network_.params.values())

    expected = answer(kind(**settings).fit(*data), asked)
    minigcn.save_model(model, path := tmp_path / "model.npz")
    for each in model, minigcn.load_model(path), minigcn.load_model(path, device="cuda"):
        assert_allclose(answer(each, asked), expected, atol=1e-4)


def test_an_action_model_trains_saves_and_loads(cupy, in_steps, clips, tmp_path):
    model = minigcn.ActionModel(epochs=2, device="cuda").fit(clips)
    assert in_steps and not any(in_steps)
    minigcn.save_model(model, path := tmp_path / "model.npz")
    for device in "cpu", "cuda":
        loaded = minigcn.load_model(path, device=device)
        assert_allclose(loaded.predict_proba(clips), model.predict_proba(clips), atol=1e-4)


def test_every_estimator_that_takes_a_device_is_tried():
    public = [getattr(minigcn, name) for name in minigcn.__all__]
    estimators = [x for x in public if isinstance(x, type) and hasattr(x, "get_params")]
    expected = {kind for kind in estimators if "device" in kind().get_params()}
    assert expected <= {case[0] for case in CASES} | {minigcn.ActionModel}


@pytest.mark.parametrize("m", [9, 900])  # a large sum is a sparse product
def test_a_sum_by_segment_takes_an_index_on_the_device(cupy, rng, m):
    V, index = rng.normal(size=(m, 3)), rng.integers(4, size=m)
    TRANSFERS.clear()
    Y = segment_sum(cupy.asarray(V), cupy.asarray(index), 5)
    assert TRANSFERS == []
    assert_allclose(Y.get(), segment_sum(V, index, 5))


def test_a_graph_checks_an_index_that_the_device_would_wrap(cupy):
    X = cupy.asarray(np.eye(3))
    assert X[cupy.asarray([4])].get().tolist() == [[0, 1, 0]]
    with pytest.raises(minigcn.InputError, match="node 4, which does not exist"):
        Graph(X, cupy.asarray([(0, 4)]))


def test_the_stand_in_is_as_strict_as_cupy(cupy):
    from cupyx.scipy.sparse import csr_matrix

    x, A = cupy.ones(2), csr_matrix(sparse.eye_array(2))
    for mixed in (lambda: x + np.ones(2)), (lambda: np.asarray(x)), (lambda: A @ np.ones(2)):
        with pytest.raises(TypeError):
            mixed()
    TRANSFERS.clear()
    float(x.sum()), csr_matrix((A.data, A.indices, A.indptr), shape=(2, 2)) @ x
    assert len(TRANSFERS) == 3
