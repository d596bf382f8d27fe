"""Forecast the next rows of a table, and find which of its columns lead which."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.cli import options, output
from minigcn.cli.connect import add_table_options, table_options
from minigcn.cli.links import FILES, link_table, write_links
from minigcn.errors import InputError, brief, note, some
from minigcn.graphs import read_graphs
from minigcn.models.forecaster import Forecaster
from minigcn.tables import write_csv
from minigcn.tables.measurements import measurements

WRITTEN = ("forecast.csv", "forecast.png", *FILES[:3])
LONG = 50_000  # a table with more values than this shows its progress
SHOWN = 12  # columns whose forecast is printed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="TABLE", help="a column for each node, a row for each time")
    add(
        "--lags", type=int, metavar="L", help="rows to look back on (default 12, or fewer if short)"
    )
    add("--horizon", type=int, metavar="H", help="rows to forecast (default 3)")
    add("--graph", type=Path, metavar="FILE", help="a known graph to compare: edges or a matrix")
    add("--constraint", metavar="NAME", help="that of the learned graph (default rows)")
    add("--epochs", type=int, metavar="N", help="(default 24, or 12 for a large table)")
    add("--seed", type=options.whole(0, 2**63), metavar="N", help="(default 0)")
    output.add_out(parser, "write the forecast, a plot of it, and the graph's files")
    add_table_options(parser)


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    settings = {key: vars(args)[key] for key in ("lags", "horizon", "constraint", "epochs", "seed")}
    model = Forecaster(**settings)
    with output.out_folder(args, WRITTEN) as out:
        table = measurements(args.data, cycles=True, **table_options(args))
        sizes = *table.values.shape, np.isnan(table.values).sum()
        note("{}: {:,} rows, {} columns, {:,} gaps".format(args.data.name, *sizes))
        note(*table.notes)
        given = args.graph and _adjacency(args.graph, list(map(str, table.names)))
        model.set_params(adjacency=given, progress=table.values.size > LONG).fit(table)
        ahead = model.next_rows(table)
        keys, places = list(ahead.index.names), _places(ahead.index, model.clock_)
        rows = [[float(f"{x:.10g}") if x == x else None for x in row] for row in ahead.to_numpy()]
        if out:
            from minigcn.plots import forecast_panels, save

            cells = ([*place, *row] for place, row in zip(places, rows, strict=True))
            write_csv(out / WRITTEN[0], [[*keys, *table.names], *cells])
            save(forecast_panels(model, table), out / WRITTEN[1])
            write_links(model.links_, out, None)

    report = {"errors": model.errors_, "scaled_errors": model.scaled_errors_}
    report |= {"validation": model.validation_}
    about = {"method": model.method_, "lags": model.lags_, "nodes": table.names}
    forecast = {"forecast": rows, "rows": [dict(zip(keys, x, strict=True)) for x in places]}
    text = output.paragraphs(_next_rows(ahead, places), _errors(model), _links(model))
    return report | about | forecast | {"edges": model.links_.edges}, text


def _places(index: Any, clock: Any) -> np.ndarray:
    """(rows, levels) of text. Midnight is written out, unless every row is on a day of its own."""
    frame, (unit, step) = index.to_frame(), clock or ("", 0)
    if unit == "second" and step % 86_400:
        frame["time"] = frame["time"].map(str)
    return frame.astype(str).to_numpy()


def _adjacency(path: Path, names: list[str]) -> np.ndarray:
    """(n, n) in the columns' order. Nodes that are only numbered are taken in that order."""
    graph = read_graphs(path)[0][0]
    nodes = list(map(str, graph.names if graph.names is not None else range(graph.n)))
    if not (unknown := [node for node in nodes if node not in names]):
        place = np.array([names.index(node) for node in nodes])
    elif sorted(nodes) == sorted(map(str, range(len(names)))):
        place = np.array(nodes, int)
    else:
        raise InputError(f"{path} has nodes that are not columns of the table: {some(unknown)}")
    A = np.zeros((len(names), len(names)))
    A[place[graph.receivers], place[graph.senders]] = graph.weights
    return A


def _next_rows(ahead: Any, places: np.ndarray) -> str:
    """The forecast, turned so that long names fit: a line for each column of the table."""
    shown = ahead.iloc[:6, :SHOWN]
    rows = [[key, *map(brief, places[:6, i])] for i, key in enumerate(ahead.index.names)]
    rows += [[brief(name, 30), *(f"{x:.6g}" for x in shown[name])] for name in shown]
    whole = "\n… and more, which --out and --json give"
    return f"The next rows\n{output.columns(rows)}{whole * (shown.shape != ahead.shape)}"


def _errors(model: Forecaster) -> str:
    rows = [("Root mean squared error", "last 20%", "scaled", "scaled, validation", "")]
    for name, error in model.errors_.items():
        scaled = f"{model.scaled_errors_[name]:.3f}", f"{model.validation_[name]:.3f}"
        rows.append((f"  {name}", f"{error:.4g}", *scaled, "used" * (name == model.method_)))
    verdict = f"The forecast uses `{model.method_}`, which won on the validation rows."
    if model.validation_[model.method_] > min(model.validation_.values()):
        verdict = f"The forecast uses `{model.method_}`: no method clearly beat it in validation."
    key = "Scaled errors are in each column's typical change from one row to the next."
    return output.paragraphs(output.columns(rows), output.prose(f"{verdict} {key}"))


def _links(model: Forecaster) -> str:
    if not model.links_.edges:
        return f"No column was found to lead another within {output.count(model.lags_, 'row')}."
    about = (
        "Who leads whom: `from` foretells `to`, `delay` rows ahead. The weight is their "
        "correlation, once the past of `to` and its other leaders are allowed for. To lead is not "
        "to cause."
    )
    return output.paragraphs(output.prose(about), link_table(model.links_, 20))
