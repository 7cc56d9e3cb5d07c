#!/usr/bin/env python3
"""Measure the CPU time and peak memory of whole commands on large, made-up tables.

    python scripts/measure_large.py                  # everything; prints Markdown
    python scripts/measure_large.py flips groups --engine exact --rows 100 1000000

The figures in docs/reference/tables.md and docs/reference/batches.md come from here.
Linux only, for its memory figure.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = Path(sys.executable).with_name("bayescheck")
ENGINES = ["exact", "grid", "metropolis", "pymc"]
GROUPS, ROWS_IN_A_GROUP = 10_000, 10
MODELS = {
    "flips": ["theta ~ Beta(1, 1)", "flip[row] ~ Bernoulli(theta)"],
    "tests": [
        "prevalence[region] ~ Beta(1, 1)",
        "p[row] = 0.9 * prevalence[region] + 0.02 * (1 - prevalence[region])",
        "result[row] ~ Bernoulli(p)",
    ],
    "regression": [
        "intercept ~ Normal(0, 10)",
        "slope ~ Normal(0, 10)",
        "sigma ~ HalfNormal(5)",
        "y[row] ~ Normal(intercept + slope * x, sigma)",
    ],
    "groups": ["rate ~ Beta(1, 1)", "orders[row] ~ Binomial(visitors, rate)"],
}
OUTCOMES = {3: "unreliable", 4: "does not apply"}


def write_table(name: str, rows: int, path: Path) -> None:
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    if name == "flips":
        columns = {"flip": np.where(rng.random(rows) < 0.6, "heads", "tails")}
    elif name == "tests":
        region = rng.choice(["North", "South", "East"], rows)
        result = np.where(rng.random(rows) < 0.1, "positive", "negative")
        columns = {"id": np.arange(rows), "region": region, "result": result}
    elif name == "regression":
        x = rng.normal(size=rows)
        columns = {"x": x, "y": 1 + 2 * x + rng.normal(size=rows)}
    else:
        visitors = rng.integers(50, 5000, rows)
        columns = {
            "shop": np.arange(rows) % GROUPS,
            "visitors": visitors,
            "orders": rng.binomial(visitors, 0.05),
        }
    pd.DataFrame(columns).to_csv(path, index=False)


def prepare(name: str, rows: int, folder: Path) -> Path:
    # In a process of its own, because a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write_table, args=(name, rows, folder / "table.csv"))
    writer.start()
    writer.join()
    spec = folder / "model.yaml"
    spec.write_text("tables: {row: table.csv}\nmodel: |\n" + "".join(f"  {line}\n" for line in MODELS[name]))
    return spec


def measure(*command: str | Path) -> str:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = code = os.waitstatus_to_exitcode(status)
    figures = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"
    return f"{figures} ({OUTCOMES.get(code, f'exit {code}')})" if code else figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--engine", nargs="*", default=ENGINES)
    parser.add_argument("--rows", nargs="+", type=int, help="by default 100, 100000 and 1000000")
    options = parser.parse_args()
    header = ["model", "rows", "pandas reads", "bayescheck loads", *options.engine]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in options.models if name != "groups"):
            for rows in options.rows or (
                [100, 10_000, 100_000] if name == "regression" else [100, 100_000, 10**6]
            ):
                spec = prepare(name, rows, Path(folder))
                cells = [
                    measure(sys.executable, "-c", f"import pandas; pandas.read_csv('{folder}/table.csv')"),
                    measure(sys.executable, "-c", f"import bayescheck; bayescheck.load('{spec}')"),
                    *(measure(COMMAND, "fit", spec, "--engine", e, "--seed", "1") for e in options.engine),
                ]
                print(f"| {name} | {rows:,} | {' | '.join(cells)} |", flush=True)
        if "groups" in options.models:
            spec = prepare("groups", GROUPS * ROWS_IN_A_GROUP, Path(folder))
            print(f"\n{GROUPS:,} groups: {measure(COMMAND, 'fit', spec, '--by', 'shop', '--seed', '1')}")


if __name__ == "__main__":
    main()
