import csv
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bayescheck.cli.outputs import write_table
from bayescheck.errors import BadInput
from bayescheck.report.files import check_outputs, replacing
from tests.specs import MODELS


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("input.csv").write_text("data")


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


@pytest.mark.parametrize("alias", [None, Path.symlink_to, Path.hardlink_to])
def test_an_output_never_replaces_an_input(alias):
    out = Path("out.csv") if alias else Path.cwd() / "input.csv"
    if alias:
        alias(out, "input.csv")
    with pytest.raises(BadInput, match="already reads or writes"):
        check_outputs([out], ["input.csv", "the DataFrame for `row`"])


def test_two_outputs_never_share_a_file():
    with pytest.raises(BadInput, match="already reads or writes"):
        check_outputs([Path("a.nc"), None, Path.cwd() / "a.nc"], [])


@pytest.mark.parametrize("name", ["absent/out.nc", ".", "input.csv/out.nc", "x" * 300, "loop", "pipe"])
def test_a_path_that_cannot_be_written_is_reported_at_once(name):
    Path("loop").symlink_to("loop")
    os.mkfifo("pipe")
    with pytest.raises(BadInput, match=r"cannot write|not a file"):
        check_outputs([Path(name)], [])


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, OSError])
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(interruption):
    with pytest.raises((KeyboardInterrupt, BadInput)), replacing(Path("input.csv")) as scratch:
        scratch.write_text("half")
        raise interruption
    assert contents() == {"input.csv": "data"}


def test_two_writes_at_once_do_not_mix():
    with replacing(Path("out")) as first:
        first.write_text("first")
        with replacing(Path("out")) as second:
            second.write_text("second")
        assert Path("out").read_text() == "second"
    assert contents() == {"input.csv": "data", "out": "first"}


def test_a_private_file_stays_private():
    Path("input.csv").chmod(0o600)
    with replacing(Path("input.csv")) as scratch:
        scratch.write_text("new")
    assert Path("input.csv").stat().st_mode & 0o777 == 0o600


def test_text_never_runs_as_a_formula():
    cells = ["=1+1", " @x", "+ve", "-1+2", "-1.5", -2.5, "a;=1", "x\ry", "Zürich", None, math.nan]
    write_table(Path("out.csv"), ["=A"], [cells])
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file)
    assert header == ["'=A"]
    assert row == ["'=1+1", "' @x", "'+ve", "'-1+2", "-1.5", "-2.5", "a;'=1", "x\ry", "Zürich", "", ""]


def test_text_never_controls_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    write_table(None, ["label"], [["\x1b[2J"]])
    assert "\x1b" not in capsys.readouterr().out


def test_a_result_that_outgrows_the_disk_is_an_error_and_no_crash():
    resource = pytest.importorskip("resource")
    Path("old.nc").write_text("old")
    done = subprocess.run(
        [sys.executable, "-m", "bayescheck", "fit", MODELS / "coin.yaml", "--out", "old.nc"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "cannot write this file" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents() == {"input.csv": "data", "old.nc": "old"}
