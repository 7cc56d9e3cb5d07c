"""Measure the error rates of the verdict. From the project's root:

    python -m studies.verdict                      # every part
    python -m studies.verdict power broken         # some parts
    python -m studies.verdict pymc --scale 25      # with 25 times the runs

Every run goes through `bayescheck.check` with a seed of its own.
docs/how-it-works/verdict.md has the figures.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import beta

import bayescheck as bc
from bayescheck.engines import solve
from bayescheck.results.posterior import Settings
from bayescheck.runner import Failure, run_tasks, task_seed
from tests.checks.broken_samplers import SAMPLERS
from tests.checks.correct_samplers import CHAINS, TARGETS, length_for

LARGE = "500 means"
EFFECTIVE = 10_000
RUNS_AT_ONCE = 25
VERDICTS = ("agree", "inconclusive", "disagree")


@dataclass(frozen=True)
class Row:
    label: str
    runs: int
    task: Callable[[int, int], list]
    """From a number of runs and a seed to the result of each run."""


def verdicts_of(spec: str, sample: Callable, runs: int, seed: int) -> list[str]:
    model, rng = bc.parse(spec), np.random.default_rng(seed)
    return [bc.check(model, sample(rng), seed=seed + run).verdict for run in range(runs)]


def target_row(label: str, name: str, runs: int, draws: int, autocorrelation: float, change=dict) -> Row:
    target = TARGETS[name]

    def sample(rng: np.random.Generator) -> dict:
        return change(target.sample(rng, draws, autocorrelation))

    return Row(f"{name}, {label}", runs, partial(verdicts_of, target.spec, sample))


def correct() -> Iterator[Row]:
    """Correct samplers with 10,000 effective draws."""
    for name in TARGETS:
        for rho in (0.5,) if name == LARGE else (0.5, 0.9):
            runs = 40 if name == LARGE else 100
            yield target_row(f"autocorrelation {rho}", name, runs, length_for(EFFECTIVE, rho), rho)


def sticky() -> Iterator[Row]:
    """Correct samplers whose chains are sticky or short."""
    for name in TARGETS:
        for draws, rho in ((2000, 0.98), (2000, 0.998), (50, 0.5)):
            yield target_row(f"4 x {draws:,} at {rho}", name, 4 if name == LARGE else 50, draws, rho)


def power() -> Iterator[Row]:
    """One normal mean is wrong, with 10,000 effective draws at autocorrelation 0.5."""

    def distorted(shift: float, stretch: float, draws: dict) -> dict:
        centre, sd, first = -1.5, np.sqrt(0.5), draws["mean"][..., 0]
        first[:] = centre + shift * sd + stretch * (first - centre)
        return draws

    faults = {"shift of 0.1 sd": (0.1, 1), "sd 10% too large": (0, 1.1), "sd 10% too small": (0, 0.9)}
    for name, runs in (("normal mean", 200), (LARGE, 10)):
        for label, fault in faults.items():
            yield target_row(label, name, runs, length_for(EFFECTIVE, 0.5), 0.5, partial(distorted, *fault))


def broken() -> Iterator[Row]:
    """The broken samplers, with chains of each length."""

    def verdicts(name: str, draws: int, runs: int, seed: int) -> list[str]:
        # One call advances the chains of all the runs together.
        chains = SAMPLERS[name].sample(np.random.default_rng(seed), CHAINS * runs, draws, True)
        parts = ({k: v[CHAINS * run :][:CHAINS] for k, v in chains.items()} for run in range(runs))
        return verdicts_of(SAMPLERS[name].spec, lambda _: next(parts), runs, seed)

    for name in SAMPLERS:
        for draws in (100, 1000, 2000, 5000, 25_000):
            yield Row(f"{name}, 4 x {draws:,}", 50, partial(verdicts, name, draws))


def engine_rows(engine: str, runs: dict[str, int]) -> Iterator[Row]:
    def verdicts(spec: str, runs: int, seed: int) -> list[str]:
        engines = [reference_for(spec), engine]
        model = bc.parse(spec)
        return [bc.check(model, engines=engines, seed=seed + run).verdict for run in range(runs)]

    return (Row(name, count, partial(verdicts, TARGETS[name].spec)) for name, count in runs.items())


def reference_for(spec: str) -> str:
    return solve(bc.parse(spec), "auto", Settings(ess=100, seed=0)).engine


def metropolis() -> Iterator[Row]:
    """Our Metropolis engine at default effort."""
    return engine_rows("metropolis", {name: 10 if name == LARGE else 125 for name in TARGETS})


def pymc() -> Iterator[Row]:
    """Our PyMC engine at default effort."""
    return engine_rows("pymc", {"coin": 40, "two normals": 20, "two urns": 20, "rare cause": 10, LARGE: 2})


def applied() -> Iterator[Row]:
    """Both of our samplers on applied models, at default effort, with grid where that applies."""
    from benchmarks import applied, kinds, untuned

    def verdicts(make: Callable, runs: int, seed: int) -> list[str]:
        model = make().model
        return [bc.check(model, seed=seed + run).verdict for run in range(runs)]

    counts = {
        applied.varying_intercepts: 50,
        applied.logistic: 30,
        applied.two_clusters: 20,
        applied.robust_line: 20,
        applied.crossed_poisson: 4,
        untuned.league: 30,
        untuned.dose_response: 30,
        kinds.autoregression: 20,
        kinds.survival: 6,
    }
    return (
        Row(make.__name__.replace("_", " "), runs, partial(verdicts, make)) for make, runs in counts.items()
    )


def errors() -> Iterator[Row]:
    """The error that Metropolis reports for a mean, over that mean's spread across seeds."""

    def means(spec: str, runs: int, seed: int) -> list[np.ndarray]:
        results = []
        for run in range(runs):
            fit = solve(bc.parse(spec), "metropolis", Settings(seed=seed + run))
            cells = [entry for figures in fit.figures.values() for _, entry in figures.entries()]
            first = [cell["mean"] if "mean" in cell else next(iter(cell["probs"].values())) for cell in cells]
            results.append(np.array([first, [cell["mcse"] for cell in cells]]))
        return results

    specs = {name: target.spec for name, target in TARGETS.items()} | {
        "two modes": SAMPLERS["missed mode"].spec
    }
    for name, spec in specs.items():
        yield Row(name, 6 if name == LARGE else 150, partial(means, spec))


PARTS = {part.__name__: part for part in (correct, sticky, power, broken, metropolis, pymc, applied, errors)}


def results_of(row: Row, scale: float, seed: int, jobs: int) -> list:
    runs = max(2, round(row.runs * scale))
    batches = [min(RUNS_AT_ONCE, runs - start) for start in range(0, runs, RUNS_AT_ONCE)]
    results = []
    for batch in run_tasks(row.task, batches, seed=task_seed(seed, row.label), jobs=jobs):
        if isinstance(batch, Failure):
            raise batch.error
        results += batch
    return results


def tally(label: str, verdicts: list[str]) -> str:
    counts = Counter(verdicts)
    return f"| {label} | {len(verdicts):,} | {' | '.join(f'{counts[verdict]:,}' for verdict in VERDICTS)} |"


def error_ratio(label: str, results: list[np.ndarray]) -> str:
    """Pooled over the cells of the model, each on the scale of its own error."""
    means, reported = np.moveaxis(np.array(results), 1, 0)
    ratio = np.mean(means.var(axis=0, ddof=1) / np.mean(reported**2, axis=0)) ** -0.5
    return f"| {label} | {len(results)} | {ratio:.2f} |"


def report(name: str, scale: float, seed: int, jobs: int) -> None:
    started, everything = time.process_time(), []
    columns = ["reported / spread"] if name == "errors" else VERDICTS
    print(
        f"\n{PARTS[name].__doc__}\n\n| | runs | {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) + 1)}"
    )
    for row in PARTS[name]():
        results = results_of(row, scale, seed, jobs)
        everything += results
        print((error_ratio if name == "errors" else tally)(row.label, results), flush=True)
    if name != "errors":
        false = everything.count("disagree")
        print(tally("all", everything))
        if name not in ("power", "broken"):
            upper = beta.ppf(0.95, false + 1, len(everything) - false)
            print(f'\nThe rate of "disagree" is below {upper:.2%}, with 95% confidence.')
    print(f"\n{time.process_time() - started:.0f} s of CPU in this process.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of runs by this")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1, help="processes to share the work")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        report(name, options.scale, options.seed, options.jobs)


if __name__ == "__main__":
    main()
