import json
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from tests.frontends.spec.writing import spec_text


@pytest.fixture
def fit(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("m.yaml").write_text(spec_text("tables: {row: t.csv}", "p ~ Beta(1, 1)", "k[row] ~ Binomial(n, p)"))

    def fit(rows, *options):
        Path("t.csv").write_text(f"Shop,n,k\n{rows}")
        return command("fit", "m.yaml", "--by", "shop", *options)

    return fit


def test_one_tidy_table_that_is_safe_to_open(fit):
    status, out, said = fit("=A1,10,7\nb,10,1\n=A1,5,\n")
    table = pd.read_csv(StringIO(out))
    assert (status, list(table.shop), list(table.form)) == (0, ["'=A1", "b"], ["Beta(8, 4)", "Beta(2, 10)"])
    assert "Observed: k (1 missing)" in said


def test_bad_groups_do_not_lose_the_rest(fit):
    status, out, said = fit("a,10,12\nb,10,7\nc,ten,1\nd,10,1\ne,2,1\n", "--json", "--out", "out.csv")
    rows = {row["shop"]: row for row in json.loads(out)["table"]}
    assert status == 2
    assert [rows[shop]["form"] for shop in "abcde"] == [None, "Beta(8, 4)", None, "Beta(2, 10)", "Beta(2, 2)"]
    assert rows["c"]["problem"].startswith("t.csv:4: the column `n` holds `ten`")
    assert "failed: shop a: t.csv:2" in said
    assert list(pd.read_csv("out.csv").shop) == [*"abcde"]


@pytest.mark.parametrize("out", ["t.csv", "out.nc", "absent/out.csv"])
def test_a_bad_output_is_refused_and_nothing_is_lost(fit, out):
    assert fit("a,10,7\n", "--out", out)[:2] == (2, "")
    assert Path("t.csv").read_text() == "Shop,n,k\na,10,7\n"
