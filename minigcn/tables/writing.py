"""Writing a table for a spreadsheet."""

from minigcn.tables.opening import write_csv  # noqa: F401
