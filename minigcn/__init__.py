"""Graph convolutional networks that learn their graph, with every gradient written by hand."""

from minigcn import testing, training
from minigcn.actions.connections import connect
from minigcn.actions.explanations import explain
from minigcn.actions.model import ActionModel
from minigcn.actions.segments import Segmenter
from minigcn.constraints.composition import make_constraint, register_constraint
from minigcn.errors import DataWarning, InputError, NotFittedError
from minigcn.experiments.folds import split
from minigcn.gradcheck import check_gradients
from minigcn.graphs import Graph, read_graphs
from minigcn.models.connect import GraphLearner
from minigcn.models.edges import GraphClassifier, LinkPredictor, NodeClassifier
from minigcn.models.forecaster import Forecaster
from minigcn.models.gcn import GCNClassifier, GCNRegressor
from minigcn.models.links import links_of
from minigcn.models.networks import register_network
from minigcn.models.operators import register_operator
from minigcn.saving import load_model, save_model
from minigcn.skeletons.readers import from_arrays, read_dataset
from minigcn.skeletons.synthetic import make_interactions

__version__ = "0.4.0"

__all__ = [
    "ActionModel",
    "DataWarning",
    "Forecaster",
    "GCNClassifier",
    "GCNRegressor",
    "Graph",
    "GraphClassifier",
    "GraphLearner",
    "InputError",
    "LinkPredictor",
    "NodeClassifier",
    "NotFittedError",
    "Segmenter",
    "check_gradients",
    "connect",
    "explain",
    "from_arrays",
    "links_of",
    "load_model",
    "make_constraint",
    "make_interactions",
    "read_dataset",
    "read_graphs",
    "register_constraint",
    "register_network",
    "register_operator",
    "save_model",
    "split",
    "testing",
    "training",
]
