"""Effective draws a second on one core: the least bulk ESS of any unknown, over the CPU time taken."""

import os
from contextlib import contextmanager
from functools import partial
from statistics import geometric_mean, median

import numpy as np
import nutpie
from arviz_stats.base import array_stats
from threadpoolctl import threadpool_limits

import bayescheck as bc
from benchmarks import samplers
from benchmarks.problems import PICKED_LATER, TUNED_ON

LEAST_ESS = 10_000


@contextmanager
def one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    with threadpool_limits(1):
        yield
    os.sched_setaffinity(0, allowed)


def true_means(problem):
    """From the exact or the grid engine, the mean of each unknown's cells, and its error."""
    idata = bc.fit(problem.model, seed=0)
    assert idata.attrs["engine"] != "metropolis", f"{problem.name} has no deterministic reference"
    table, truth = bc.summary(idata).reindex(columns=["mean", "mcse"]).fillna({"mcse": 0}), {}
    for name in problem.unknowns:
        rows = table[table.index.str.partition("[").get_level_values(0) == name]
        truth[name] = (rows if len(rows) else table.loc[[f'P({name} == "B")']]).to_numpy().T
    return truth


def _cells(values):
    return np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0).astype(float)


def least_ess(draws):
    return float(min(array_stats.ess(_cells(values), method="bulk").min() for values in draws.values()))


def checked_ess(draws, truth):
    """The least bulk ESS, or 0 if a mean is more than five Monte Carlo errors from the truth."""
    for name, values in draws.items():
        cells, (means, errors) = _cells(values), truth[name]
        errors = np.hypot(errors, array_stats.mcse(cells, method="mean"))
        if np.any(np.abs(cells.mean(axis=(1, 2)) - means) > 5 * errors):
            return 0.0
    return least_ess(draws)


def measure(problem, seeds):
    """The median rate of each sampler. Ours is asked for as many effective draws as the faster peer got."""
    truth = true_means(problem)
    compiled = problem.pymc and nutpie.compile_pymc_model(problem.pymc_model())
    rates = {"JAGS": [], "nutpie": [], "metropolis": []}
    samplers.ours(problem, 0, 100)
    for seed in seeds:
        runs = {"JAGS": samplers.jags(problem, seed)}
        if compiled:
            runs["nutpie"] = samplers.nuts(problem, compiled, seed)
        sizes = {peer: checked_ess(draws, truth) for peer, (draws, _) in runs.items()}
        wanted = sizes[max(sizes, key=lambda peer: sizes[peer] / runs[peer][1])]
        runs["metropolis"] = samplers.ours(problem, seed, max(int(wanted), LEAST_ESS))
        sizes["metropolis"] = checked_ess(runs["metropolis"][0], truth)
        for sampler, size in sizes.items():
            rates[sampler].append(size / runs[sampler][1])
    return _medians_and_wrong(rates)


def measure_applied(problem, seeds):
    """The median rate of each sampler, held against a further run of nutpie. Ours use default settings."""
    compiled = nutpie.compile_pymc_model(problem.pymc_model())
    truth = {}
    for name, values in samplers.nuts(problem, compiled, 0)[0].items():
        cells = _cells(values)
        truth[name] = cells.mean(axis=(1, 2)), array_stats.mcse(cells, method="mean")
    runners = {
        "JAGS": problem.jags and partial(samplers.jags, problem),
        "nutpie": partial(samplers.nuts, problem, compiled),
        "metropolis": partial(samplers.ours, problem, ess=LEAST_ESS),
        "default": partial(samplers.ours, problem, ess=LEAST_ESS, engine="auto"),
    }
    samplers.ours(problem, 0, 100)
    rates = {
        name: [checked_ess(draws, truth) / seconds for draws, seconds in map(run, seeds)]
        for name, run in runners.items()
        if run
    }
    return _medians_and_wrong(rates)


def _medians_and_wrong(rates):
    wrong = [sampler for sampler, found in rates.items() for rate in found if not rate]
    return {sampler: median(found) for sampler, found in rates.items() if found}, ", ".join(wrong) or "none"


def default_engine(problem, seeds):
    runs = [samplers.cpu_timed(bc.fit, problem.model, seed=seed) for seed in seeds]
    return runs[0][0].attrs["engine"], median(seconds for _, seconds in runs)


def report(seeds, only=()):
    print("| model | JAGS | nutpie | metropolis | ratio | default engine | ratio | wrong runs |")
    print("|---|--:|--:|--:|--:|---|--:|---|")
    ratios = {}
    for make in (*TUNED_ON, *PICKED_LATER):
        if only and make.__name__ not in only:
            continue
        problem = make()
        with one_core():
            rates, wrong = measure(problem, seeds)
            engine, seconds = default_engine(problem, seeds)
        fastest = max(rates["JAGS"], rates.get("nutpie", 0))
        ratios[make] = rates["metropolis"] / fastest
        cells = [
            f"{rates[name] / 1e3:,.1f} k" if name in rates else "n/a"
            for name in ("JAGS", "nutpie", "metropolis")
        ]
        default = [f"{engine}, {seconds * 1e3:,.0f} ms", f"{100_000 / fastest / seconds:.1f}"]
        row = [problem.name, *cells, f"{ratios[make]:.1f}", *default, wrong]
        print(f"| {' | '.join(row)} |", flush=True)
    if set(TUNED_ON) <= ratios.keys():
        mean = geometric_mean(ratios[make] for make in TUNED_ON)
        print(f"\nGeometric mean of the first six ratios: {mean:.1f}")


def report_applied(makers, seeds, only=()):
    print("| model | JAGS | nutpie | metropolis | ratio | default engine | ratio | wrong runs |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    ratios = {"metropolis": [], "default": []}
    for problem in (make() for make in makers if not only or make.__name__ in only):
        with one_core():
            rates, wrong = measure_applied(problem, seeds)
        row = [
            problem.name,
            *(f"{rates[peer]:,.0f}" if peer in rates else "n/a" for peer in ("JAGS", "nutpie")),
        ]
        for ours, found in ratios.items():
            found.append(rates[ours] / max(rates.get("JAGS", 0), rates["nutpie"]))
            row += [f"{rates[ours]:,.0f}", f"{found[-1]:.1f}"]
        print(f"| {' | '.join([*row, wrong])} |", flush=True)
    if makers and not only:
        means = (f"{geometric_mean(found):.1f} for {ours}" for ours, found in ratios.items())
        print(f"\nGeometric mean of the ratios: {', '.join(means)}")
