"""The wall time of `check` beside that of plain PyMC, each in a new process with both cores."""

import math

import pymc as pm

import bayescheck as bc
from benchmarks.applied import APPLIED
from benchmarks.samplers import in_a_new_process, timed
from benchmarks.sampling import LEAST_ESS, least_ess


def plain_pymc(make, draws):
    """The seconds of `pm.sample`, compiling included, and the draws a chain needs for `LEAST_ESS`."""
    problem = make()
    model = problem.pymc_model()
    idata, seconds = timed(pm.sample, draws, model=model, random_seed=1, progressbar=False, quiet=True)
    ess = least_ess({name: idata["posterior"][name].values for name in problem.unknowns})
    return seconds, math.ceil(draws * LEAST_ESS / ess)


def whole_check(make, ess):
    result, seconds = timed(bc.check, make().model, ess=ess, seed=1)
    return seconds, result.verdict


def check_of_a_trace(make):
    """The seconds of a default `pm.sample`, compiling included, and of the check of its trace."""
    model = make().pymc_model()
    idata, sampling = timed(pm.sample, model=model, random_seed=1, progressbar=False, quiet=True)
    result, checking = timed(bc.check, model, against=idata, seed=1)
    return f"{checking:.1f} s after {sampling:.1f} s: {result.verdict}"


def report(only=()):
    print("| model | plain PyMC | `check` | ratio | verdict | `check(model, against=pm.sample())` |")
    print("|---|--:|--:|--:|---|---|")
    for make in (make for make in APPLIED if not only or make.__name__ in only):
        # The first run of each fills the compile cache.
        _, draws = in_a_new_process(plain_pymc, make, 1_000)
        theirs, _ = in_a_new_process(plain_pymc, make, draws)
        ours, verdict = [in_a_new_process(whole_check, make, ess) for ess in (100, LEAST_ESS)][-1]
        figures = f"{theirs:.1f} s | {ours:.1f} s | {ours / theirs:.2f} | {verdict}"
        print(f"| {make().name} | {figures} | {in_a_new_process(check_of_a_trace, make)} |", flush=True)
