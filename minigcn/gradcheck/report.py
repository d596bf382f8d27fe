"""What a check found, and the table that it prints as."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "wrong", "unchecked", "skipped"]


@dataclass(frozen=True)
class Row:
    """The finding for the input, or for one parameter. A number is None if it was not measured."""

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
    """`ok` is the verdict, `rows` holds a finding by name, and printing explains both."""

    rows: dict[str, Row] = field(default_factory=dict)
    problem: str = ""  # what kept the layer from being checked at all
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not (self.problem or self._named("wrong") or self._named("unchecked"))

    def __bool__(self) -> bool:
        """So that `assert check_gradients(…)` can fail."""
        return self.ok

    def __repr__(self) -> str:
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
        heads = ["", "", "compared", "abs err", "rel err", "worst", "hand", "numerical"]
        lines = [[*heads, "Taylor", "complex"]]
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
        number(row.taylor_slope, ".1f"),
        number(row.complex_step_error, ".0e"),
    ]
