"""The files in released/, trained on synthetic data, stand for what users saved.

Never remake them. When the format gets a new version, add files of that version beside them.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from minigcn import Graph, load_model, read_dataset
from minigcn.saving import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released"
FILES = (
    *("v1_default", "v1_paper", "v1_hpm", "v2_deep", "v2_pooled", "v2_stacked"),
    *("v3_stacked", "v3_classifier", "v3_regressor", "v3_learner"),
    *("v3_nodes", "v3_learned_edges", "v3_graphs", "v3_links"),
    *("v4_actions", "v4_classifier", "v4_regressor", "v4_learner", "v4_forecaster"),
    *("v4_nodes", "v4_learned_edges", "v4_graphs", "v4_links"),
)


def predictions(model):
    """What a model of any kind says about the inputs that are kept beside the files."""
    with np.load(RELEASED / "arrays.npz") as arrays:
        X, edges = arrays["X"], arrays["edges"]  # (samples, nodes, features) and (edges, 2)
    graphs = [Graph(sample, edges) for sample in X]
    match type(model).__name__:
        case "ActionModel":
            return model.predict_proba(read_dataset(RELEASED / "clips.npz"))
        case "GCNClassifier":
            return model.predict_proba(X[:4])
        case "GCNRegressor":
            return model.predict(X[:4])
        case "GraphLearner":
            return model.predict(X[:4, :, 0])
        case "Forecaster":
            return model.predict(X[:, :, 0])
        case "NodeClassifier":
            return model.predict_proba(graphs[0])
        case "GraphClassifier":
            return model.predict_proba(graphs[:4])
        case "LinkPredictor":
            return model.predict_proba([(0, 1), (0, 4), (2, 7)])


@pytest.mark.parametrize("file", FILES)
def test_released_files_predict_as_they_did_when_written(file):
    version, name = file.split("_", 1)
    expected = json.loads((RELEASED / f"{version}_probabilities.json").read_text())[name]
    model = load_model(RELEASED / f"{file}.npz")
    np.testing.assert_allclose(predictions(model), expected, atol=1e-4)


def test_every_version_of_the_format_has_its_files():
    assert {file.split("_")[0] for file in FILES} == {f"v{n + 1}" for n in range(FORMAT_VERSION)}
