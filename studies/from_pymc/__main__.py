"""python -m studies.from_pymc gallery|bambi [--sample] [--only NAME ...]
python -m studies.from_pymc round-trip [SPEC ...]

Bambi is no dependency of the project: install it for its study alone.
"""

import argparse
import logging
import time
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path

import pymc as pm

import bayescheck as bc
from studies.from_pymc.round_trip import round_trip


def imported(build, is_sampled):
    """How a model was read and, if asked, the verdict on a default trace of it."""
    original, start = build(), time.process_time()
    try:
        model = bc.from_pymc(original)
    except bc.BayescheckError as error:
        return "refused", str(error)
    note = f"{time.process_time() - start:.1f} s  {' '.join(model.import_notes)}"
    if is_sampled:
        trace = pm.sample(500, chains=4, cores=1, model=original, random_seed=1, quiet=True)
        result = bc.check(model, against=trace, ess=1000, seed=1)
        note += f" {result.verdict} with {result.reference}: {result.summary}"
    return "opaque parts" if model.import_notes else "read whole", note


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("study", choices=["gallery", "bambi", "round-trip"])
    parser.add_argument("specs", nargs="*", type=Path, default=sorted(Path("models").glob("*.yaml")))
    parser.add_argument("--sample", action="store_true")
    parser.add_argument("--only", nargs="+")
    arguments, outcomes = parser.parse_args(), Counter()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    if arguments.study == "round-trip":
        results = ((str(spec), *round_trip(spec)) for spec in arguments.specs)
    else:
        models = import_module(f"studies.from_pymc.{arguments.study}_models").MODELS
        chosen = (build for build in models if not arguments.only or build.__name__ in arguments.only)
        results = ((build.__name__, *imported(build, arguments.sample)) for build in chosen)
    for name, outcome, note in results:
        outcomes[outcome] += 1
        print(f"{outcome:14}{name:28}  {note}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))


if __name__ == "__main__":
    main()
