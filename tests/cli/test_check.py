import json
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from tests.cluster import loopback_cluster

COIN, URNS = "models/coin.yaml", "models/two_urns.yaml"
QUICK = ["--engine", "exact,metropolis", "--seed", "1"]


@pytest.fixture
def check(command):
    def run(*arguments, status=0):
        code, out, said = command("check", *arguments)
        assert code == status, out + said
        return json.loads(out) if "--json" in arguments else out + said

    return run


def test_against_takes_all_the_files_of_a_shell_pattern(check, tmp_path):
    rng, files = np.random.default_rng(1), [tmp_path / f"out_{chain}.csv" for chain in (1, 2)]
    for file in files:
        np.savetxt(file, rng.beta(8, 4, 10_000), header="theta", comments="")
    result = check(COIN, "--against", *files, "--seed", 1, "--json")
    assert result["engines"]["yours"]["draws"] == 20_000


def test_out_names_a_file_left_from_another_run(check, tmp_path):
    (tmp_path / "grid.nc").write_text("old")
    assert "grid.nc is left from an earlier run" in check(COIN, *QUICK, "--out", tmp_path)
    assert (tmp_path / "grid.nc").read_text() == "old"


def in_a_fresh_process(*arguments):
    """The JSON, and whether the process itself imported PyMC."""
    script = (
        "import atexit, sys; from bayescheck.cli import main; "
        "atexit.register(lambda: print('pymc' in sys.modules, file=sys.stderr)); main()"
    )
    command = [sys.executable, "-c", script, "check", *map(str, arguments), "--json", "--seed", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return json.loads(done.stdout), done.stderr.strip()


def saved_draws(path, heads, count=20_000):
    np.savetxt(path, np.random.default_rng(1).beta(heads + 1, 11 - heads, count), header="p", comments="")
    return path


def test_every_engine_agrees_on_the_coin(tmp_path):
    result, _ = in_a_fresh_process(COIN, "--out", tmp_path / "new" / "folder")
    assert (result["verdict"], result["reference"]) == ("agree", "exact")
    assert list(result["engines"]) == ["exact", "grid", "metropolis", "pymc"]
    assert result["log_density_gap"] < 1e-10
    for engine, fit in result["engines"].items():
        theta = fit["variables"]["theta"]
        assert theta["mean"] == pytest.approx(8 / 12, abs=5 * theta.get("mcse", 1e-6))
        with xr.open_datatree(tmp_path / "new" / "folder" / f"{engine}.nc") as tree:
            assert tree["posterior"]["theta"].size == fit["draws"]


def test_someone_elses_draws_do_not_start_pymc(tmp_path):
    draws = saved_draws(tmp_path / "draws.csv", heads=7)
    result, has_pymc = in_a_fresh_process(COIN, "--against", draws, "--name", "p=theta")
    assert (result["verdict"], list(result["engines"]), has_pymc) == ("agree", ["exact", "yours"], "False")


@pytest.mark.parametrize(
    ("heads", "count", "status", "words"),
    [
        (7, 20_000, 0, "Not checked: next_flip"),
        (6, 20_000, 1, "Your sampler is off"),
        (7, 200, 3, "Draw more"),
    ],
)
def test_the_status_follows_the_verdict(check, tmp_path, heads, count, status, words):
    draws = saved_draws(tmp_path / "draws.csv", heads, count)
    said = check(COIN, "--against", draws, "--name", "p=theta", "--seed", 1, status=status)
    assert words in " ".join(said.split())


def test_a_name_that_is_left_over_can_be_dropped(check, tmp_path):
    rng, path = np.random.default_rng(1), tmp_path / "draws.csv"
    np.savetxt(path, rng.random((20_000, 2)), delimiter=",", header="a,beta", comments="")
    (tmp_path / "two.yaml").write_text(
        "data: {y: 1}\nmodel: |\n  a ~ Beta(1, 1)\n  b ~ Beta(1, 1)\n  y ~ Bernoulli(b)"
    )
    arguments = [tmp_path / "two.yaml", "--against", path, "--seed", 1]
    assert "`--name beta=`" in " ".join(check(*arguments, status=3).split())
    check(*arguments, "--name", "beta=")


def test_the_table_shows_roles_engines_and_answers(check):
    rows = [" ".join(line.split()) for line in check(URNS, *QUICK).splitlines()]
    assert {"observed red", "unknown picked", "question exact metropolis", "Verdict: agree"} <= set(rows)
    assert sum(row.startswith('P(picked == "A") 0.8 0.') for row in rows) == 1


def test_one_bad_spec_loses_no_other(check, tmp_path):
    (tmp_path / "bad.yaml").write_text("model: x ~ Betta(1, 1)")
    specs = [COIN, tmp_path / "bad.yaml", URNS]
    result = check(*specs, *QUICK, "--json", "--out", tmp_path / "out", status=2)
    assert [each["verdict"] for each in result["specs"].values()] == ["agree", "error", "agree"]
    assert result["specs"][COIN] == check(COIN, *QUICK, "--json")
    assert (tmp_path / "out" / "two_urns" / "exact.nc").exists()
    said = check(*specs, *QUICK, status=2)
    assert "2 agree, 1 error" in said
    assert "Did you mean `Beta`" in said


def test_the_split_of_the_work_changes_nothing(check):
    arguments = [COIN, URNS, *QUICK, "--json"]
    with loopback_cluster(workers=1) as address:
        assert (
            check(*arguments) == check(*arguments, "--jobs", 2) == check(*arguments, "--scheduler", address)
        )


def test_a_report_and_a_plot_are_written(check, tmp_path):
    check(COIN, *QUICK, "--report", tmp_path / "page.html", "--plot", tmp_path / "plot.png")
    assert "agree" in (tmp_path / "page.html").read_text()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--report", COIN], "End it with .html or .htm"),
        (["--report", "absent/page.html"], "cannot write"),
        (["--out", COIN], "cannot make this folder"),
        (["--plot", "plot.doc"], "plot.doc"),
        ([URNS, "--report", "page.html"], "for one spec"),
        (["--against", "draws.csv", "--name", "p"], "THEIRS=OURS"),
    ],
)
def test_bad_options_are_refused_before_sampling(check, monkeypatch, arguments, words):
    monkeypatch.delattr("bayescheck.checks.solutions.solve")
    assert words in check(COIN, *arguments, status=2)
