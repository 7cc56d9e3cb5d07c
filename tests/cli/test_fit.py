import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr
from scipy import stats

from tests.specs import MODELS

COIN = MODELS / "coin.yaml"


def test_json_keeps_the_contract(command):
    status, out, _ = command("fit", COIN, "--json", "--set", "heads=1", "--interval", "0.9", "--shortest")
    result, law = json.loads(out), stats.beta(2, 10)
    theta = result["variables"]["theta"]
    assert (status, result["engine"], result["reliable"]) == (0, "exact", True)
    assert (theta["exact"], theta["form"], "mcse" in theta) == (True, "Beta(2, 10)", False)
    assert [theta[key] for key in ("lower", "median", "upper")] == pytest.approx(law.ppf([0.05, 0.5, 0.95]))
    ends = [theta["shortest_lower"], theta["shortest_upper"]]
    assert law.cdf(ends[1]) - law.cdf(ends[0]) == pytest.approx(0.9)
    assert law.pdf(ends[0]) == pytest.approx(law.pdf(ends[1]), rel=1e-4)
    assert result["answers"] == {"P(theta > 0.5)": {"value": pytest.approx(law.sf(0.5)), "exact": True}}


def test_the_table_shows_roles_figures_and_answers(command):
    _, out, _ = command("fit", COIN)
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert {"observed heads", "unknown theta", "predicted next_flip", "P(theta > 0.5) 0.8867 exact"} <= set(
        rows
    )
    assert "theta 0.6667 0.1307 0.6762 0.3903 to 0.8907 Beta(8, 4)" in rows


def test_text_stays_text(command, tmp_path):
    spec = tmp_path / "spec.yaml"
    labels = 'dims: {k: ["[red]$&", ":smile:"]}'
    spec.write_text(f'title: "<script>alert(1)</script> \\e[2J"\n{labels}\nmodel: x ~ Categorical(over=k)')
    _, out, _ = command("fit", spec)
    assert all(text in out for text in ("<script>alert(1)</script>", "[red]$&", ":smile:"))
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--set", "heads=12"], 2, "`heads` is 12"),
        (["--engine", "metropolys"], 2, "Did you mean `metropolis`?"),
        (["--interval", "95"], 2, "between 0 and 1"),
        (["--engine", "exact", "--jump", "0.2"], 2, "metropolis"),
        (["--out", COIN], 2, "coin.yaml"),
        (["--out", "posterior.txt"], 2, "End it with .nc"),
        (["--plot", "coin.gif"], 2, ".png"),
        (["--set", "heads="], 2, "has no value"),
        (["--group", "prior"], 2, "--out"),
        (["--jump", "1e5", "--start", "0.5"], 3, "smaller jump"),
    ],
)
def test_exit_statuses(command, arguments, status, words):
    code, _, said = command("fit", COIN, "--seed", 1, *arguments)
    assert code == status
    assert words in said


def test_the_type_of_a_plot_follows_its_name(command, tmp_path):
    assert command("fit", COIN, "--plot", tmp_path / "coin.PDF")[0] == 0
    assert (tmp_path / "coin.PDF").read_bytes().startswith(b"%PDF")


def test_one_set_takes_several_values_as_a_batch_does(command):
    assert "Beta(4, 18)" in command("fit", COIN, "--set", "heads=3,flips=20")[1]


def test_a_result_never_lands_on_another_spec(command, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text("model: x ~ Beta(1, 1)")
    assert command("fit", "--out", other, COIN)[:2] == (2, "")
    assert other.read_text() == "model: x ~ Beta(1, 1)"


def test_an_engine_that_does_not_apply_says_why(command):
    status, _, said = command("fit", MODELS / "coin_triangular.yaml", "--engine", "exact")
    assert status == 4
    assert "`theta`" in said


def test_out_saves_the_groups_asked_for(command, tmp_path):
    assert command("fit", COIN, "--out", tmp_path / "coin.nc", "--group", "log_likelihood")[0] == 0
    with xr.open_datatree(tmp_path / "coin.nc") as tree:
        assert {"posterior", "observed_data", "constant_data", "log_likelihood"} <= set(tree.children)


@pytest.mark.parametrize(("arguments", "status"), [([], 0), (["--json", "--jump", "1e5", "--ess", "100"], 3)])
def test_a_closed_pipe_changes_neither_the_status_nor_the_files(tmp_path, arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-m", "bayescheck", "fit", COIN, "--out", tmp_path / "coin.nc", *arguments]
    assert subprocess.run(words, stdout=writer, stderr=writer, check=False).returncode == status
    os.close(writer)
    assert (tmp_path / "coin.nc").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(("redirection", "status"), [(">/dev/full", 2), (">&-", 0)])
def test_standard_output_that_takes_nothing_gives_no_traceback(redirection, status):
    words = ["sh", "-c", f'"$0" -m bayescheck fit "$1" {redirection}', sys.executable, COIN]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_help_cuts_no_summary_short(command):
    status, out, _ = command("-h")
    assert status == 0
    assert not [line for line in out.partition("Commands:")[2].splitlines() if line.endswith("...")]


def test_ctrl_c_ends_quietly_and_leaves_the_old_file(command, tmp_path, monkeypatch):
    def interrupt(path, content):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(type(tmp_path), "write_bytes", interrupt)
    (tmp_path / "coin.nc").write_text("old")
    status, _, said = command("fit", COIN, "--out", tmp_path / "coin.nc")
    assert (status, "Traceback" in said) == (130, False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy"}),
        (
            ["fit", str(COIN)],
            {"pymc", "arviz", "xarray", "pandas", "matplotlib", "numba", "scipy.stats", "scipy.sparse"},
        ),
    ],
)
def test_heavy_libraries_stay_off_the_quick_paths(arguments, unwanted):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    script = f"{listing}; from bayescheck.cli import main; main({arguments})"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert "typer" in loaded.split()
    assert not unwanted & set(loaded.split())
