"""Whole processes, from start to exit, on both cores and with compile caches warm."""

import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.problems import MODELS
from benchmarks.samplers import timed

COMMAND = Path(sys.executable).with_name("bayescheck")
PEERS = Path(__file__).with_name("peers")
PAIRS = {
    "`fit`, against JAGS with an ArviZ summary": (["fit", MODELS / "coin.yaml"], [PEERS / "jags_coin.py"]),
    "`check`, against PyMC with an ArviZ summary": (
        ["check", MODELS / "coin.yaml"],
        [PEERS / "pymc_coin.py"],
    ),
    "`--help`, against starting Python": (["--help"], ["-c", "pass"]),
}


def seconds_for(*command):
    return timed(subprocess.run, command, check=True, capture_output=True)[1]


def report(repeats):
    print("| coin | ours | peer | ours / peer |\n|---|--:|--:|--:|")
    for title, (ours, peer) in PAIRS.items():
        turns = [
            (seconds_for(COMMAND, *ours), seconds_for(sys.executable, *peer)) for _ in range(repeats + 1)
        ]
        mine, theirs = map(median, zip(*turns[1:], strict=True))
        print(f"| {title} | {mine:.2f} s | {theirs:.2f} s | {mine / theirs:.2f} |", flush=True)
