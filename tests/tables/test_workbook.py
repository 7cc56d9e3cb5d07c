import datetime
import zipfile

import openpyxl
import pytest

import bayescheck as bc
from tests.frontends.spec.writing import labels_of, model_of, observed, value_of

MODEL = ["p[site] ~ Beta(1, 1)", "d[row] = dose", "ill[row] ~ Bernoulli(p[site])"]
HEADER = ["Site", "Dose", "Ill"]
STRAY = '<row r="1048576"><c r="Z1048576"><v>1</v></c></row>'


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


def test_a_stored_rounding_error_is_read_as_the_spreadsheet_shows_it(tmp_path):
    path = rewritten(tmp_path, [["A", 8, 1], ["A", 0.5, 1]], "<v>8</v>", "<v>7.000000000000001</v>")
    assert value_of(model_of(f"tables: {{row: {path}}}", *MODEL), "d") == [7, 0.5]


def rewritten(tmp_path, rows, old, new):
    """A workbook with cells that openpyxl would not write."""
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in [HEADER, *rows]:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text.replace(old, new))
    return path


def test_a_formula_with_no_result_matters_only_in_a_column_that_is_used(load):
    assert observed(load({"Data": [[*HEADER, "Twice"], ["A", 1, 1, "=2*B2"]]}), "ill") == [1]
    with pytest.raises(bc.BadInput, match=r"t.xlsx:3: the column `Ill` holds a formula that was never"):
        load({"Notes": [["=1+1"]], "Data": [HEADER, ["A", 1, 1], ["A", 1, "=B3"]]})


def test_formulas_that_all_store_zero_were_not_computed(tmp_path):
    path = rewritten(tmp_path, [["A", 80, 1], ["A", 80, 1]], "<v>80</v>", "<f>2*C2</f><v>0</v>")
    with pytest.raises(bc.BadInput, match=r"t.xlsx:2: the column `Dose` holds a formula"):
        model_of(f"tables: {{row: {path}}}", *MODEL)
    path = rewritten(tmp_path, [["A", 80, 1], ["A", 82, 1]], "<v>8", '<f t="shared" si="0"/><v>')
    assert value_of(model_of(f"tables: {{row: {path}}}", *MODEL), "d") == [0, 2]


def test_a_stray_cell_is_named(tmp_path):
    path = rewritten(tmp_path, [["A", 1, 1]], "</sheetData>", STRAY + "</sheetData>")
    with pytest.raises(bc.BadInput, match="the cell Z1048576 of the sheet `Sheet`"):
        model_of(f"tables: {{row: {path}}}", *MODEL)
    only_a_format = STRAY.replace("><v>1</v></c>", ' s="0"/>')
    path = rewritten(tmp_path, [["A", 1, 1]], "</sheetData>", only_a_format + "</sheetData>")
    assert observed(model_of(f"tables: {{row: {path}}}", *MODEL), "ill") == [1]


def test_a_damaged_workbook(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(bc.BadInput, match="cannot read this workbook"):
        model_of(f"tables: {{row: {tmp_path / 't.xlsx'}}}", *MODEL)
