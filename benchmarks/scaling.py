"""How time and memory grow with the model. Each run has a process and one core to itself."""

import resource
from dataclasses import replace

import nutpie

from benchmarks import samplers
from benchmarks.applied import logistic, logistic_hierarchy
from benchmarks.kinds import garch, hidden_markov, random_walk
from benchmarks.matrices import gaussian_process
from benchmarks.sampling import least_ess, one_core

ESS = 1_000
BESIDE_NUTPIE = {logistic_hierarchy: (100, 1_000, 10_000), logistic: (1_000, 10_000, 100_000)}
SIZES = {
    **BESIDE_NUTPIE,
    **dict.fromkeys([random_walk, garch, hidden_markov], (1_000, 10_000)),
    gaussian_process: (10, 100),
}


def _megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(make, size, is_ours):
    """The name, the seconds taken, the growth of the peak memory, and the effective draws."""
    problem = replace(make(size), nutpie_draws=300)
    compiled = None if is_ours else nutpie.compile_pymc_model(problem.pymc_model())
    before = _megabytes()
    with one_core():
        draws, seconds = (
            samplers.ours(problem, 1, ESS, "auto") if is_ours else samplers.nuts(problem, compiled, 1)
        )
    return problem.name, seconds, _megabytes() - before, least_ess(draws)


def report(only=()):
    print("| model | ours: s | MB | effective draws | nutpie: s | MB | effective draws |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for make in (make for make in SIZES if not only or make.__name__ in only):
        for size in SIZES[make]:
            sides = (True, False) if make in BESIDE_NUTPIE else (True,)
            runs = [samplers.in_a_new_process(measure, make, size, is_ours) for is_ours in sides]
            cells = [f"{seconds:.1f} | {memory:,.0f} | {ess:,.0f}" for _, seconds, memory, ess in runs]
            print(f"| {runs[0][0]} | {' | '.join(cells)} |", flush=True)
