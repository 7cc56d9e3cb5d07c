import io

import pytest
from rich.console import Console

from bayescheck.report.tables import TextTable

HEADER = ["variable", "mean", "sd", "95% interval", "from"]
ROWS = [["rate[old]", "0.04576", "0.006025", "-0.001501 to 0.03528", "Beta(55, 1147)"], ["(3 more)"]]


def shown(width, rows=ROWS):
    text = io.StringIO()
    Console(file=text, width=width).print(TextTable(HEADER, rows, (0, 4)))
    return text.getvalue()


@pytest.mark.parametrize("width", range(22, 80, 3))
def test_no_word_is_broken_or_lost_at_any_width(width):
    text = shown(width)
    assert set(" ".join(HEADER + ROWS[0]).split()) <= set(text.split())
    assert max(map(len, text.splitlines())) <= width


def test_a_table_is_split_only_where_wrapping_is_not_enough():
    assert [shown(width).count("rate[old]") for width in (80, 52, 40)] == [1, 1, 2]


def test_a_label_wider_than_the_terminal_is_folded_whole():
    text = shown(40, [["x" * 60, *ROWS[0][1:]]])
    assert text.count("x") == 4 * 60
    assert "0.006025" in text
