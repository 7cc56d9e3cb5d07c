"""python -m benchmarks [sampling] [applied] [processes] [features] [--seeds N] [--only MODEL ...]"""

import argparse
import shutil
import sys

PARTS = ("sampling", "applied", "processes", "features")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
parser.add_argument("--seeds", type=int, default=3, help="runs to take the median of")
parser.add_argument(
    "--only", nargs="+", default=(), metavar="MODEL", help="functions of problems.py or applied.py"
)
arguments = parser.parse_args()
if not set(arguments.parts) <= set(PARTS):
    parser.error(f"the parts are {', '.join(PARTS)}")
if not shutil.which("jags"):
    sys.exit("The benchmarks need JAGS on the PATH. On Debian or Ubuntu: apt-get install jags")

from benchmarks import features, processes, sampling  # noqa: E402

reports = {
    "sampling": lambda: sampling.report(range(1, arguments.seeds + 1), arguments.only),
    "applied": lambda: sampling.report_applied(range(1, arguments.seeds + 1), arguments.only),
    "processes": lambda: processes.report(arguments.seeds + 2),
    "features": features.report,
}
for part in arguments.parts or PARTS:
    reports[part]()
    print()
