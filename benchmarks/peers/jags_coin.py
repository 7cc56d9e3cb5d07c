"""The coin with JAGS and an ArviZ summary, as a user would write it: 4 chains of 2,500 draws."""

import subprocess
import tempfile
from pathlib import Path

import arviz as az
import numpy as np

COMMANDS = """model in "coin.bug"
data in "data.R"
compile, nchains(4)
initialize
update 1000
monitor theta
update 2500
coda *
exit
"""

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    (folder / "coin.bug").write_text("model { theta ~ dbeta(1, 1); heads ~ dbin(theta, flips) }")
    (folder / "data.R").write_text("flips <- 10\nheads <- 7\n")
    (folder / "run.cmd").write_text(COMMANDS)
    subprocess.run(["jags", "run.cmd"], cwd=folder, check=True, capture_output=True)
    theta = np.stack([np.loadtxt(folder / f"CODAchain{chain}.txt")[:, 1] for chain in range(1, 5)])
print(az.summary(az.from_dict({"posterior": {"theta": theta}})))
