"""What a check found, and the table that it prints as."""

from dataclasses import dataclass, field
from textwrap import indent
from typing import Literal

Status = Literal["ok", "wrong", "unchecked", "skipped"]


@dataclass(frozen=True)
class Row:
    """The finding for one array of the input, or for one parameter. None means not measured.

    Attributes
    ----------
    status : {"ok", "wrong", "unchecked", "skipped"}
        "unchecked" means that the check cannot tell here, and "skipped" that no gradient was given.
    size, compared : int
        How many entries the array has, and how many of them have a verdict.
    worst_entry, hand, numerical, absolute_error, relative_error
        The index of the largest error, the two derivatives there, and how far apart they are.
    taylor_slope, complex_step_error : float
        Second opinions, which are not printed. The slope is 2 or more for a right gradient, and 1
        for a wrong one.
    note : str
        The likely bug, or what the check left out.
    """

    status: Status
    size: int
    compared: int = 0
    absolute_error: float | None = None
    relative_error: float | None = None
    worst_entry: tuple[int, ...] | None = None
    hand: float | None = None
    numerical: float | None = None
    taylor_slope: float | None = None
    complex_step_error: float | None = None
    note: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """What `check_gradients` found. Printing it gives the verdict, a table and the reasons.

    Attributes
    ----------
    rows : dict of Row
        A finding for each array of the input and for each parameter, by name.
    problem : str
        What kept the layer from being checked at all, such as a wrong shape, or else "".
    notes : tuple of str
        Remarks on the layer as a whole.
    guilty : dict of Report
        In a network, the layers that fail by themselves, by their paths, each with its own report.
    kind : str
        In such a report, the name of the layer's class.
    """

    rows: dict[str, Row] = field(default_factory=dict)
    problem: str = ""
    notes: tuple[str, ...] = ()
    guilty: dict[str, "Report"] = field(default_factory=dict)
    kind: str = ""

    @property
    def ok(self) -> bool:
        """True if the layer passed. False if it failed, or if the check could not tell."""
        return not (self.failed or self._named("unchecked"))

    @property
    def failed(self) -> bool:
        """True if a fault was found. Neither `ok` nor `failed` means that it could not tell."""
        return bool(self.problem or self.guilty or self._named("wrong"))

    def __bool__(self) -> bool:
        """So that `assert check_gradients(…)` can fail."""
        return self.ok

    def __repr__(self) -> str:
        if self.guilty:
            lines = [f"FAILED: the fault is in the layer {' and in '.join(self.guilty)}"]
            for path, own in self.guilty.items():
                lines += [f"{path} ({own.kind}), by itself, at its input in the network:"]
                lines += [indent(str(own).removeprefix("FAILED: "), "  ")]
            return "\n".join(lines)
        if self.problem:
            return f"FAILED: {self.problem}"
        notes = [f"{name}: {row.note}" for name, row in self.rows.items() if row.note]
        return "\n".join([self._verdict(), *self._table(), *notes, *self.notes])

    def _named(self, status: Status) -> str:
        return ", ".join(str(name) for name, row in self.rows.items() if row.status == status)

    def _verdict(self) -> str:
        if wrong := self._named("wrong"):
            return f"FAILED: the gradient is wrong for {wrong}"
        if unchecked := self._named("unchecked"):
            return f"INCONCLUSIVE: nothing to compare for {unchecked}"
        return "OK: the hand gradients match the numerical ones"

    def _table(self) -> list[str]:
        lines = [["", "", "compared", "abs err", "rel err", "worst", "hand", "numerical"]]
        lines += [[str(name), *_cells(row)] for name, row in self.rows.items()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def _cells(row: Row) -> list[str]:
    def number(value: float | None, style: str) -> str:
        return "-" if value is None else format(value, style)

    return [
        row.status,
        f"{row.compared}/{row.size}",
        number(row.absolute_error, ".0e"),
        number(row.relative_error, ".0e"),
        "-" if row.worst_entry is None else str(list(row.worst_entry)).replace(" ", ""),
        number(row.hand, ".6g"),
        number(row.numerical, ".6g"),
    ]
