"""Tables as people and spreadsheets save them. pandas is imported only when one is met.

`reader` finds a table's cells and numbers, and knows nothing of what they mean. The readers of
recordings and of graphs are built on it, and so is `measurements`, for a column per quantity.
"""

from minigcn.tables.opening import (
    as_text,
    files_under,
    is_hidden,
    read_bytes,
    reading,
    snake_case,
    tidy,
    write_csv,
)
from minigcn.tables.reader import GAPS, Table, count_numbers, read_table, to_number

__all__ = [
    "GAPS",
    "Table",
    "as_text",
    "count_numbers",
    "files_under",
    "is_hidden",
    "read_bytes",
    "read_table",
    "reading",
    "snake_case",
    "tidy",
    "to_number",
    "write_csv",
]
