"""Figures of clips, matrices and training runs, drawn from plain NumPy arrays.

A function that takes `ax` draws on it. The others open a pyplot figure, which a notebook or
`plt.show()` displays, and which `save` writes and closes. Names and titles are never read as TeX.
On the last line of a notebook cell, end the call with `;`, or the figure is shown twice.
"""

from minigcn.plots.forecasts import forecast_panels
from minigcn.plots.gradients import jacobians, step_errors, taylor_remainders
from minigcn.plots.heatmaps import matrices, matrix
from minigcn.plots.links import link_graph
from minigcn.plots.operators import gathered_together, operator_edges, operator_heatmaps
from minigcn.plots.poses import animate_clip, clip_frames, draw_skeleton, view
from minigcn.plots.results import confusion_matrix, training_curves
from minigcn.plots.style import COLOURS, save

__all__ = [
    "COLOURS",
    "animate_clip",
    "clip_frames",
    "confusion_matrix",
    "draw_skeleton",
    "forecast_panels",
    "gathered_together",
    "jacobians",
    "link_graph",
    "matrices",
    "matrix",
    "operator_edges",
    "operator_heatmaps",
    "save",
    "step_errors",
    "taylor_remainders",
    "training_curves",
    "view",
]
