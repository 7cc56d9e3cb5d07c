import datetime

import openpyxl
import pytest

import bayescheck as bc
from tests.spec.writing import labels_of, model_of, observed, value_of

MODEL = ["p[site] ~ Beta(1, 1)", "d[row] = dose", "ill[row] ~ Bernoulli(p[site])"]
HEADER = ["Site", "Dose", "Ill"]


@pytest.fixture
def load(tmp_path):
    def load(sheets, options="", merge=None):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
        book.save(tmp_path / "t.xlsx")
        return model_of(f"tables:\n  row: {{file: {tmp_path / 't.xlsx'}{options}}}", *MODEL)

    return load


def test_the_sheet_with_the_columns_is_found_under_its_title(load):
    rows = [
        ["Trial"],
        [],
        HEADER,
        ["01", 1.234, True],
        [],
        [datetime.date(2024, 1, 5), "2.5", None],
        [7, 3, "no"],
    ]
    model = load({"Notes": [["Read me"]], "Data": rows})
    assert labels_of(model, "p") == ["01", "2024-01-05", "7"]
    assert (value_of(model, "d"), observed(model, "ill")) == ([1.234, 2.5, 3], [1, None, 0])


def test_a_merged_label_belongs_to_each_of_its_rows(load):
    model = load({"Data": [HEADER, ["A", 1, 1], [None, 2, 0], ["B", 3, 1]]}, merge="A2:A3")
    assert (labels_of(model, "p"), observed(model, "ill")) == (["A", "B"], [1, 0, 1])


def test_two_likely_sheets_need_a_choice(load):
    sheets = {"2023": [HEADER, ["A", 1, 1]], "2024": [HEADER, ["A", 1, 0]]}
    assert observed(load(sheets, ", sheet: 2024"), "ill") == [0]
    with pytest.raises(bc.BadInput, match="the sheets 2023, 2024 all have"):
        load(sheets)
    with pytest.raises(bc.BadInput, match="no sheet `Results`"):
        load(sheets, ", sheet: Results")


@pytest.mark.parametrize(("cell", "message"), [("#DIV/0!", "not a number"), ("1,234", "1234 or 1.234")])
def test_a_faulty_cell_is_refused_with_its_row(load, cell, message):
    with pytest.raises(bc.BadInput, match=f"t.xlsx:4: the column `dose` .* {message}"):
        load({"Data": [[], HEADER, ["A", 1, 1], ["A", cell, 1]]})


def test_a_damaged_workbook(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(bc.BadInput, match="cannot read this workbook"):
        model_of(f"tables: {{row: {tmp_path / 't.xlsx'}}}", *MODEL)
