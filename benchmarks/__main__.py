"""python -m benchmarks [PART ...] [--seeds N] [--only MODEL ...]"""

import argparse
import shutil
import sys

PARTS = (
    "sampling",
    "applied",
    "kinds",
    "matrices",
    "untuned",
    "posteriordb",
    "scaling",
    "checking",
    "processes",
    "features",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
parser.add_argument("--seeds", type=int, default=3, help="runs to take the median of")
parser.add_argument("--only", nargs="+", default=(), metavar="MODEL", help="the names of models' functions")
arguments = parser.parse_args()
if not set(arguments.parts) <= set(PARTS):
    parser.error(f"the parts are {', '.join(PARTS)}")
if not shutil.which("jags"):
    sys.exit("The benchmarks need JAGS on the PATH. On Debian or Ubuntu: apt-get install jags")

from benchmarks import applied, checking, features, kinds, matrices, processes, sampling, scaling, untuned  # noqa: E402

seeds = range(1, arguments.seeds + 1)
reports = {
    "sampling": lambda: sampling.report(seeds, arguments.only),
    "applied": lambda: sampling.report_applied(applied.APPLIED, seeds, arguments.only),
    "kinds": lambda: sampling.report_applied(kinds.KINDS, seeds, arguments.only),
    "matrices": lambda: sampling.report_applied(matrices.MATRICES, seeds, arguments.only),
    "untuned": lambda: sampling.report_applied(untuned.UNTUNED, seeds, arguments.only),
    "posteriordb": lambda: sampling.report_applied(untuned.POSTERIORDB, seeds, arguments.only),
    "scaling": lambda: scaling.report(arguments.only),
    "checking": lambda: checking.report(arguments.only),
    "processes": lambda: processes.report(arguments.seeds + 2),
    "features": features.report,
}
for part in arguments.parts or PARTS:
    reports[part]()
    print()
