"""What each estimator learns from a fixed seed, so that rearranging code cannot change it unseen.

After a change that is meant to move a result, run this file with the names of the cases to renew.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import minigcn
from minigcn import Graph

PINNED = Path(__file__).with_name("seeded_results.json")

rng = np.random.default_rng(0)
y = np.arange(30) % 3
X = rng.normal(size=(3, 5, 4))[y] + rng.normal(size=(30, 5, 4))
CHAIN = np.eye(5, k=1) + np.eye(5, k=-1)
NETWORK = Graph(X[:, 0], [(i, (i + step) % 30) for i in range(30) for step in (3, 6)])
MOLECULES = [
    Graph(x, [(i, i + 1) for i in range(2 + label)]) for x, label in zip(X, y, strict=True)
]
TABLE = X[:, :, 0] + X[:, :1, 1]


def classes(validation=None, **settings):
    model = minigcn.GCNClassifier(epochs=6, batch_size=16, **settings)
    return model.fit(X, y, validation=validation).predict_proba(X[:2])


def numbers(targets, **settings):
    return minigcn.GCNRegressor(epochs=6, **settings).fit(X, targets).predict(X[:1])


def actions(**settings):
    data = minigcn.make_interactions(pairs=1)
    return minigcn.ActionModel(epochs=2, **settings).fit(data).predict_proba(data)[0]


def nodes(conv):
    model = minigcn.NodeClassifier(conv, epochs=12)
    return model.fit(NETWORK, y, np.arange(15), np.arange(15, 24)).predict_proba(NETWORK)[-2:]


def molecules(conv):
    model = minigcn.GraphClassifier(conv, layers=2, epochs=3, batch_size=8)
    return model.fit(MOLECULES, y).predict_proba(MOLECULES[:2])


CASES = {
    "classifier": classes,
    "paper": lambda: classes(recipe="paper"),
    "stacked": lambda: classes((X[:9], y[:9]), layers=2, dropout=0.2, sparsity=0.1),
    "deep": lambda: classes(recipe="deep"),
    "arma": lambda: classes(operator="arma", adjacency=CHAIN),
    "powers": lambda: classes(operator="lpm", constraint="sym+orth", backward="jacobian"),
    "prior": lambda: classes(constraint="rows", adjacency=CHAIN, prior="start"),
    "regressor": lambda: numbers(X[:, 0, 0]),
    "regressor at nodes": lambda: numbers(X[:, ::-1, :1], adjacency=CHAIN, prior="support"),
    "actions": actions,
    "deep actions": lambda: actions(recipe="deep", filters=4),
    "learner": lambda: minigcn.GraphLearner("rows").fit(TABLE).operators_[0, 0],
    "free learner": lambda: minigcn.GraphLearner("none", sparsity=0.1).fit(TABLE).operators_[0, 0],
    **{f"nodes {c}": lambda c=c: nodes(c) for c in ("gcn", "sage", "gat", "learned")},
    **{f"graphs {c}": lambda c=c: molecules(c) for c in ("gin", "gcn")},
    "links": lambda: minigcn.LinkPredictor(epochs=8).fit(NETWORK).predict_proba([(0, 9), (0, 1)]),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_a_seed_gives_the_result_that_it_gave_before(case):
    expected = json.loads(PINNED.read_text())[case]
    single = "actions" in case  # their features are float32, whose rounding varies by processor
    np.testing.assert_allclose(CASES[case]().ravel(), expected, atol=5e-3 if single else 1e-5)


if __name__ == "__main__":
    results = json.loads(PINNED.read_text())
    results |= {
        case: CASES[case]().astype(float).ravel().round(6).tolist() for case in sys.argv[1:]
    }
    lines = (f"{json.dumps(case)}: {json.dumps(values)}" for case, values in results.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
