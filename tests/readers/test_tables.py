"""Tables whose columns may have any names, as people and spreadsheets save them."""

from io import BytesIO

import pytest

from minigcn import InputError
from minigcn.tables.headers import read_untitled

ROWS = [["from", "to", "km"], ["Brest", "Rennes", "2"], ["Rennes", "Vannes", "3"]]


@pytest.mark.parametrize("mark", ",;\t ")
@pytest.mark.parametrize("top", ["", "\ufeff", "Roads\n\n", "Roads{0}{0}\n{0}{0}\n"])
def test_titles_and_empty_rows_change_nothing(mark, top):
    text = top.format(mark) + "\r\n".join(mark.join(row) for row in ROWS)
    delimiter, rows = read_untitled(BytesIO(text.encode()), "roads.csv")
    assert (delimiter, [cells for _, cells in rows]) == (mark, ROWS)


def test_a_first_row_of_numbers_with_a_gap_is_not_a_title():
    _, rows = read_untitled(BytesIO(b"1,2,\n3,4,5\n6,7,8\n"), "gap.csv")
    assert next(rows) == (1, ["1", "2", ""])


def test_an_empty_file_is_refused():
    with pytest.raises(InputError, match="none.csv: the file is empty"):
        read_untitled(BytesIO(b"\n,,\n"), "none.csv")
