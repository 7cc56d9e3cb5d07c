"""How a check treats engines that fail in each way. Metropolis stands in for PyMC, which is slow to start."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import bayescheck as bc
from bayescheck import engines
from bayescheck.checks import solutions
from bayescheck.checks.findings import densities
from bayescheck.checks.worker import can_fork, worker
from bayescheck.engines.grid import racing
from bayescheck.numeric.densities import LogJoint
from bayescheck.report.terminal import as_text, show_fit
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Mode, no_progress
from tests.checks.broken_samplers import SAMPLERS
from tests.checks.correct_samplers import TARGETS

COIN = bc.parse(TARGETS["coin"].spec)
SAMPLERS_ONLY = ["metropolis", "pymc"]


def numpy_densities(model, points):
    return {v.name: LogJoint([v])(points) for v in (*model.unknowns, *model.observed)}


@pytest.fixture
def faults(monkeypatch):
    """Functions, by engine, that spoil its posterior."""
    spoilers = {}

    def solve(model, engine, settings, prepared):
        if engine == "pymc":
            fit = engines.solve(model, "metropolis", replace(settings, seed=settings.seed + 1), prepared)
        else:
            fit = engines.solve(model, engine, settings, prepared)
        posterior = replace(fit.posterior, engine=engine)
        return replace(fit, posterior=spoilers.get(engine, lambda same: same)(posterior))

    monkeypatch.setattr(solutions, "solve", solve)
    monkeypatch.setattr(densities, "log_density", numpy_densities)
    return spoilers


def changing_draws(change):
    def spoil(posterior):
        values = {name: change(x) for name, x in posterior.draws.values.items()}
        return replace(posterior, draws=replace(posterior.draws, values=values), marginals={})

    return spoil


def raising(error):
    def spoil(posterior):
        raise error

    return spoil


def unreliable(posterior):
    return replace(posterior, problems=("It ran out of steps.",))


shrunk = changing_draws(lambda x: 0.95 * x)


def summary(result):
    return result.verdict, [(finding.cause, finding.engine) for finding in result.findings]


def test_sound_engines_agree_and_a_seed_repeats(faults):
    result = bc.check(COIN, seed=1)
    assert summary(result) == ("agree", [])
    assert (list(result.fits), result.strength) == (["exact", "grid", "metropolis", "pymc"], "exact")
    assert result.to_json() == bc.check(COIN, seed=1).to_json()
    assert result.idata["exact"]["posterior"]["theta"].dims == ("chain", "draw")


@pytest.mark.parametrize("engine", ["grid", "metropolis", "pymc"])
def test_the_engine_that_is_off_is_named(faults, engine):
    faults[engine] = shrunk
    assert summary(bc.check(COIN, seed=1)) == ("disagree", [("shifted", engine)])


def test_a_reference_that_the_samplers_outvote_is_doubted(faults):
    faults["grid"] = shrunk
    result = bc.check(COIN, engines=["grid", *SAMPLERS_ONLY], seed=1)
    assert summary(result) == ("disagree", [("shifted", None)] * 2)
    assert "grid may be the one at fault" in result.findings[0].advice


def test_of_two_samplers_neither_is_blamed_without_evidence(faults):
    faults["pymc"] = shrunk
    result = bc.check(COIN, engines=SAMPLERS_ONLY, seed=1)
    assert (*summary(result), result.strength) == ("disagree", [("shifted", None)], "sampler")


@pytest.mark.parametrize("engine", SAMPLERS_ONLY)
def test_of_two_samplers_the_one_that_misses_a_mode_is_blamed(faults, engine):
    faults[engine] = changing_draws(np.abs)
    result = bc.check(bc.parse(SAMPLERS["missed mode"].spec), engines=SAMPLERS_ONLY, seed=1)
    assert summary(result) == ("disagree", [("missed mode", engine)])


def finding_a_mode(share, lower, upper):
    mode = Mode(share, {"theta": (np.array(lower), np.array(upper))})
    return lambda posterior: replace(posterior, modes=(mode,))


def test_samplers_that_match_do_not_agree_while_both_miss_a_found_mode(faults):
    faults["grid"] = lambda posterior: unreliable(finding_a_mode(0.9, 0.01, 0.02)(posterior))
    result = bc.check(COIN, engines=["grid", *SAMPLERS_ONLY], seed=1)
    assert summary(result) == ("inconclusive", [("missed mode", engine) for engine in SAMPLERS_ONLY])
    assert result.findings[0].variable == "theta"
    assert "90% of the mass, where `theta` is between 0.01 and 0.02. None of" in result.findings[0].text


@pytest.mark.parametrize(
    ("mode", "reference"),
    [((0.9, 0.4, 0.9), "metropolis"), ((0.001, 0.01, 0.02), "metropolis"), ((0.9, 0.01, 0.02), "exact")],
    ids=["visited", "slight", "refuted"],
)
def test_not_every_found_mode_is_a_doubt(faults, mode, reference):
    faults["pymc"] = finding_a_mode(*mode)
    assert bc.check(COIN, engines=[reference, "pymc"], seed=1).verdict == "agree"


def test_a_reference_that_misses_its_own_mode_condemns_nobody(faults):
    faults["metropolis"] = finding_a_mode(0.5, 0.01, 0.02)
    rng = np.random.default_rng(1)
    theta = rng.beta(8, 4, 20_000)
    result = bc.check(COIN, {"theta": theta}, engines="metropolis", seed=1)
    assert summary(result) == ("inconclusive", [("missed mode", "metropolis"), ("missed mode", "yours")])
    result = bc.check(
        COIN,
        {"theta": np.where(rng.random(20_000) < 0.5, theta / 100 + 0.01, theta)},
        engines="metropolis",
        seed=1,
    )
    assert (result.verdict, {finding.engine for finding in result.findings}) == (
        "inconclusive",
        {"metropolis"},
    )


def test_chance_excuses_a_small_mode_in_a_short_run(faults):
    faults["grid"] = lambda posterior: unreliable(finding_a_mode(0.01, 0.01, 0.02)(posterior))
    for count, is_blamed in ((200, False), (20_000, True)):
        draws = {"theta": np.random.default_rng(1).beta(8, 4, count)}
        result = bc.check(COIN, draws, engines=["grid", "metropolis"], seed=1)
        assert (("missed mode", "yours") in summary(result)[1]) == is_blamed


def failing_with(change):
    return lambda posterior: unreliable(changing_draws(change)(posterior))


def handful(posterior):
    return unreliable(replace(posterior, draws=Draws({"theta": np.linspace(0.5, 0.8, 16)}, 16, "chains")))


@pytest.mark.parametrize("engine", SAMPLERS_ONLY)
@pytest.mark.parametrize(
    "fault",
    [failing_with(lambda x: 0.9 * x), failing_with(lambda x: np.maximum(x, 0.6)), handful],
    ids=["shifted", "missing a tail", "short"],
)
def test_an_unreliable_sampler_is_set_aside_and_that_is_said_first(faults, engine, fault):
    faults[engine] = fault
    result = bc.check(COIN, seed=1)
    assert summary(result) == ("agree", [("set aside", engine)])
    assert repr(result).startswith(f"{engine} was set aside")
    assert result._repr_html_().index("It ran out of steps.") < result._repr_html_().index("Verdict")
    assert engine not in result.fits
    assert result.to_json()["set_aside"] == {engine: "It ran out of steps."}
    assert not result.to_json()["engines"][engine]["reliable"]


@pytest.mark.parametrize("others", [[], ["metropolis"], ["exact", "grid"]])
def test_agreement_takes_two_other_engines_and_a_sampler_among_them(faults, others):
    faults["pymc"] = failing_with(lambda x: 0.9 * x)
    if not others:
        faults["metropolis"], others = failing_with(lambda x: x + 1), ["metropolis"]
    result = bc.check(COIN, engines=[*others, "pymc"], seed=1)
    assert result.verdict == "inconclusive"
    assert ("too few engines", None) in summary(result)[1]


def test_the_others_can_still_disagree(faults):
    faults.update(pymc=unreliable, metropolis=shrunk)
    result = bc.check(COIN, seed=1)
    assert summary(result) == ("disagree", [("shifted", "metropolis"), ("set aside", "pymc")])
    assert "the fault is in bayescheck" in result.findings[0].advice


def test_a_mode_that_only_the_failed_sampler_visited_withholds_agreement(faults):
    faults.update(grid=changing_draws(np.abs), metropolis=changing_draws(np.abs), pymc=unreliable)
    result = bc.check(bc.parse(SAMPLERS["missed mode"].spec), seed=1)
    assert result.verdict == "inconclusive"
    assert ("missed mass", None) in summary(result)[1]


def test_a_mode_that_only_the_failed_sampler_found_withholds_agreement(faults):
    faults["pymc"] = lambda posterior: unreliable(finding_a_mode(0.9, 0.01, 0.02)(posterior))
    result = bc.check(COIN, engines=["grid", *SAMPLERS_ONLY], seed=1)
    assert (result.verdict, result.findings[0].cause) == ("inconclusive", "missed mode")


def test_no_figures_are_shown_from_a_handful_of_draws(faults):
    faults.update(metropolis=handful, pymc=handful)
    result = bc.check(COIN, engines=SAMPLERS_ONLY, seed=1)
    for text in (repr(result), result._repr_html_(), as_text(show_fit(result.set_aside["pymc"]))):
        assert "only 16 draws" in text
        assert "median" not in text


def test_a_slow_grid_has_its_turn_only_if_it_is_named_or_the_samplers_fall_short(faults, monkeypatch):
    monkeypatch.setattr(racing, "_ALWAYS_WORTH", 0)
    monkeypatch.setattr(racing, "_WORTH_OF_QUADRATURE", 0)
    result = bc.check(COIN, seed=1)
    assert result.verdict == "agree" and "longer than sampling" in result.declined["grid"]
    assert "grid" in bc.check(COIN, engines=["grid", *SAMPLERS_ONLY], seed=1).fits
    for fault in (shrunk, unreliable):
        faults["pymc"] = fault
        result = bc.check(COIN, seed=1)
        assert list(result.fits)[:2] == ["exact", "grid"] and not result.declined


def test_a_slow_grid_is_the_last_reference_for_somebody_s_draws(faults, monkeypatch):
    monkeypatch.setattr(racing, "_ALWAYS_WORTH", 0)
    monkeypatch.setattr(racing, "_WORTH_OF_QUADRATURE", 0)
    faults["exact"] = raising(bc.NotApplicable("it is not conjugate."))
    theirs = bc.fit(COIN, seed=2)
    assert next(iter(bc.check(COIN, against=theirs, seed=1).fits)) == "metropolis"
    for fault in (unreliable, shrunk):
        faults["metropolis"] = fault
        result = bc.check(COIN, against=theirs, seed=1)
        assert (result.reference, result.verdict) == ("grid", "agree")


def test_an_unreliable_grid_is_set_aside(faults):
    faults["grid"] = unreliable
    result = bc.check(COIN, seed=1)
    assert (result.verdict, result.declined) == ("agree", {"grid": "It ran out of steps."})


def test_an_unreliable_reference_condemns_nobody(faults):
    faults["metropolis"] = lambda posterior: unreliable(shrunk(posterior))
    draws = {"theta": np.random.default_rng(1).beta(8, 4, 20_000)}
    result = bc.check(COIN, draws, engines="metropolis", seed=1)
    assert (result.verdict, result.strength) == ("inconclusive", "none")


@pytest.mark.parametrize("engine", ["exact", "pymc"])
def test_a_crash_loses_no_other_result(faults, engine):
    faults[engine] = raising(ZeroDivisionError("oops"))
    result = bc.check(COIN, seed=1)
    assert summary(result) == ("inconclusive", [("crash", engine)])
    assert len(result.fits) == 3
    assert "ZeroDivisionError: oops" in repr(result)


def test_a_sampler_that_declines_leaves_the_check_incomplete(faults):
    faults["pymc"] = raising(bc.NotApplicable("no."))
    assert summary(bc.check(COIN, seed=1)) == ("inconclusive", [("declined", "pymc")])


def test_one_engine_alone_cannot_agree(faults):
    model = bc.parse(SAMPLERS["missed mode"].spec)
    result = bc.check(model, engines=["exact", "metropolis"], seed=1)
    assert summary(result) == ("inconclusive", [("nothing to compare", None)])


def test_more_is_drawn_until_the_matter_is_settled(faults):
    result = bc.check(COIN, tolerance=0.008, seed=1)
    assert result.verdict == "agree"
    assert result.looks > 1
    assert result.fits["pymc"].settings.ess > 10_000


@pytest.mark.parametrize(("tolerance", "looks"), [(0.03, 3), (0.0005, 1)])
def test_drawing_more_has_an_end_and_is_not_tried_where_hopeless(faults, tolerance, looks):
    def short(posterior):
        draws = Draws({"theta": posterior.draws.values["theta"][:800]}, 800, "chains")
        return replace(posterior, draws=draws)

    faults["pymc"] = short
    result = bc.check(COIN, engines=["exact", "pymc"], tolerance=tolerance, seed=1)
    assert (*summary(result), result.looks) == ("inconclusive", [("too few draws", "pymc")], looks)


def test_a_density_that_differs_disagrees_though_the_draws_match(faults, monkeypatch):
    def tilted(model, points):
        found = numpy_densities(model, points)
        return found | {"heads": found["heads"] + 1e-4 * points["theta"]}

    monkeypatch.setattr(densities, "log_density", tilted)
    result = bc.check(COIN, seed=1)
    assert summary(result) == ("disagree", [("different densities", None)])
    assert "heads ~ Binomial(10, theta)" in result.findings[0].text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engines": ["exact", "pymk"]}, "Did you mean `pymc`"),
        ({"engines": "exact"}, "two engines or more"),
        ({"tolerance": 3}, "between 0 and 1"),
        ({"names": {"p": "theta"}}, "no draws"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.check(COIN, **options)


def serve(request, progress):
    if request == "die":
        os._exit(9)
    return os.getpid(), 1 / request


@pytest.mark.skipif(not can_fork(), reason="needs Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_answers_from_another_process_and_reports_its_own_death():
    with worker(serve, no_progress, fork=True) as start:
        process, answer = start(4)()
        assert process != os.getpid()
        assert answer == 0.25
        with pytest.raises(bc.BayescheckError, match="ZeroDivisionError"):
            start(0)()
        for request in ("die", 1):
            with pytest.raises(bc.BayescheckError, match="died with status 9"):
                start(request)()


KILLED_WHILE_WAITING = """
import time
from bayescheck.checks.worker import worker

def serve(request, progress):
    print("working", flush=True)
    time.sleep(20)
    print("still working", flush=True)

with worker(serve, lambda *_: None, fork=True) as start:
    start(None)()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_worker_ends_when_its_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", KILLED_WHILE_WAITING], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"working\n"
        parent.send_signal(signal.SIGKILL)
        assert parent.stdout.read() == b""


def test_no_more_is_asked_of_pymc_than_its_memory_holds(faults, monkeypatch):
    monkeypatch.setattr("bayescheck.engines.pymc.MOST_CELLS_DRAWN", 2000)
    result = bc.check(COIN, engines=["exact", "pymc"], ess=500, tolerance=0.005, seed=1)
    assert result.looks == 1
    assert [finding.advice.split(".")[0] for finding in result.findings] == [
        "Memory does not hold enough draws of so large a model"
    ]


def test_a_large_model_gets_fewer_draws_and_says_so_unless_a_tolerance_is_given(monkeypatch):
    monkeypatch.setattr("bayescheck.checks.running._CELLS_AT_FIRST", 1)
    spared, asked = (
        bc.check(COIN, engines=["exact", "metropolis"], seed=1, tolerance=x) for x in (None, 0.03)
    )
    assert (spared.verdict, spared.tolerance, spared.findings[0].cause) == ("agree", 0.089, "large model")
    assert spared.fits["exact"].posterior.draws.count == 5_000
    assert (asked.tolerance, asked.fits["exact"].posterior.draws.count) == (0.03, 40_000)
