"""Every command and public function on a small and a large input, as multiples of a plain `fit`."""

import os
import tempfile
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

import bayescheck as bc
from bayescheck.testing import assert_agrees
from benchmarks.processes import COMMAND, seconds_for
from benchmarks.samplers import timed

SPEC = """
data: {strength: 2}
tables: {row: visits.csv}
model: |
  rate[shop] ~ Beta(strength, strength)
  bought[row] ~ Bernoulli(rate[shop])
"""
SIZES = {"small": (40, 2), "large": (100_000, 100)}
COMMANDS = (
    "fit a.yaml",
    "fit a.yaml --out fit.nc",
    "fit a.yaml --plot fit.png",
    "fit a.yaml --explain",
    "fit a.yaml --by shop",
    "fit a.yaml --engine metropolis",
    "fit a.yaml --engine pymc",
    "check a.yaml",
    "check a.yaml --against fit.nc",
    "check a.yaml --report page.html",
    "update a.yaml",
    "compare a.yaml b.yaml",
    "sweep a.yaml strength=1..20",
    "simulate a.yaml --out simulated.csv",
    "calibrate a.yaml --datasets 100",
    "new",
)


def functions(table):
    model, other = bc.load("a.yaml"), bc.load("b.yaml")
    idata, result = bc.fit(model, seed=1), bc.check(model, seed=1)
    fewer = model.with_data(row=table.iloc[:-1])
    return {
        "load": lambda: bc.load("a.yaml"),
        "with_data": lambda: model.with_data(row=table),
        "fit": lambda: bc.fit(model, seed=1),
        "summary": lambda: bc.summary(idata),
        "to_pymc": lambda: bc.to_pymc(model),
        "check, on new data": lambda: bc.check(fewer, seed=1),
        "assert_agrees": lambda: assert_agrees(model, idata, seed=2),
        "fit_by": lambda: bc.fit_by(model, "shop", seed=1),
        "update": lambda: bc.update(model, seed=1),
        "compare": lambda: bc.compare([model, other], seed=1),
        "sweep": lambda: bc.sweep(model, "strength", "1..20", seed=1),
        "simulate": lambda: bc.simulate(model, seed=1),
        "calibrate": lambda: bc.calibrate(model, datasets=100, seed=1),
        "plots.overview": lambda: bc.plots.overview(result),
    }


def measure(rows, shops):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"shop": [f"s{row % shops}" for row in range(rows)], "bought": rng.integers(2, size=rows)}
    )
    table.to_csv("visits.csv", index=False)
    Path("a.yaml").write_text(SPEC)
    Path("b.yaml").write_text(SPEC.replace("strength: 2", "strength: 20"))
    # Once beforehand, for the compile caches.
    seconds_for(COMMAND, "check", "a.yaml", "--seed", "1")
    seeded = {line: line.split() + ["--seed", "1"] * (line != "new") for line in COMMANDS}
    times = {f"`{line}`": seconds_for(COMMAND, *words) for line, words in seeded.items()}
    return times | {
        f"`bc.{name}`": min(timed(call)[1] for _ in range(2)) for name, call in functions(table).items()
    }


def report():
    matplotlib.use("agg")
    home, times = Path.cwd(), []
    for rows, shops in SIZES.values():
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            times.append(measure(rows, shops))
            os.chdir(home)
    unit = times[0][f"`{COMMANDS[0]}`"]
    print(f"The unit is the small `fit` command: {unit:.2f} s.\n")
    sizes = " | ".join(f"{rows:,} rows, {shops} unknowns" for rows, shops in SIZES.values())
    print(f"| | {sizes} |\n|---|--:|--:|")
    for name in times[0]:
        print(f"| {name} | {' | '.join(f'{size[name] / unit:.2f}' for size in times)} |")
