"""The last rows of a table, and the forecast that follows them."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from minigcn.models.forecaster import Forecaster
from minigcn.plots.style import BLUE, ORANGE, explain_figure, panels, shorten, tidy

MOST_PANELS = 12


def forecast_panels(model: Forecaster, X: Any) -> Figure:
    """A panel for each column of the table X, as `model.predict` takes it, up to the first 12.

    Of a table with several sites, it shows the first.
    """
    series = model._series(model._read(X))
    one, ahead = series[0], model._following(series[0])
    past = one.values[-max(4 * model.lags_, 4 * len(ahead)) :]
    figure, axes = panels(min(len(model.names_), MOST_PANELS), (3, 2), (0, 0.5))
    for ax, name, before, after in zip(axes, model.names_, past.T, ahead.T, strict=False):
        ax.plot(np.arange(1 - len(past), 1), before, ".-", color=BLUE, lw=1, ms=3)
        ax.plot(np.r_[before[-1], after], ".-", color=ORANGE, markevery=slice(1, None))
        tidy(ax, shorten(name), "rows after the last" * (ax in axes[-4:]))
    key = f"The last rows are in blue, and the forecast ({model.method_}) in orange."
    key += f" These are {len(axes)} of {past.shape[1]} columns." * (len(axes) < past.shape[1])
    explain_figure(figure, key + f" The site is {shorten(one.site)}." * (len(series) > 1))
    return figure
