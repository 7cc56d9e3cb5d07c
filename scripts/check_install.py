#!/usr/bin/env python3
"""Install the project into a fresh environment outside the checkout, and run the first example there.

    python scripts/check_install.py                  # a wheel, with pip, on this Python
    python scripts/check_install.py --source wheel git --installer pip uv --python python3.12 python3.13

Every combination is tried. `git` installs the last commit through a git+file URL. This needs the `dev` extra.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv"]


def run(*command: str | Path, cwd: Path) -> str:
    # Nothing may lead the new environment back to the checkout.
    environment = {
        key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "VIRTUAL_ENV")
    }
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        said = (done.stdout + done.stderr)[-3000:]
        raise RuntimeError(f"`{' '.join(map(str, command))}` exited with {done.returncode}:\n{said}")
    return done.stdout


def build_wheel(folder: Path) -> str:
    """By way of the source archive, so that a file missing from either shows."""
    run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT, cwd=folder)
    return str(next(folder.glob("*.whl")))


def try_install(target: str, installer: str, python: str, folder: Path) -> None:
    programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    if installer == "uv":
        run(*UV, "venv", "--python", python, "--no-python-downloads", "env", cwd=folder)
        run(*UV, "pip", "install", "--python", programs / "python", target, cwd=folder)
    else:
        run(python, "-m", "venv", "env", cwd=folder)
        run(programs / "python", "-m", "pip", "install", "--no-compile", target, cwd=folder)
    command = programs / "bayescheck"
    run(command, "new", "coin", cwd=folder)
    run(command, "check", "coin.yaml", "--seed", "1", cwd=folder)  # Exits with 0 only if the engines agree.
    run(command, "new", "clinics", cwd=folder)
    run(command, "fit", "clinics.yaml", "--seed", "1", "--out", "clinics.nc", cwd=folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--source", nargs="+", choices=["wheel", "git"], default=["wheel"])
    parser.add_argument("--installer", nargs="+", choices=["pip", "uv"], default=["pip"])
    parser.add_argument("--python", nargs="+", default=[sys.executable], help="interpreters, by name or path")
    options = parser.parse_args()
    pythons = [shutil.which(name) or parser.error(f"there is no `{name}`") for name in options.python]
    failures = 0
    with tempfile.TemporaryDirectory() as built:
        targets = {
            source: build_wheel(Path(built)) if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
            for source in options.source
        }
        for source, installer, python in itertools.product(targets, options.installer, pythons):
            started, outcome = time.monotonic(), "ok"
            with tempfile.TemporaryDirectory() as folder:
                try:
                    try_install(targets[source], installer, str(Path(python).absolute()), Path(folder))
                except RuntimeError as error:
                    failures, outcome = failures + 1, f"FAILED: {error}"
            version = run(python, "--version", cwd=CHECKOUT).strip()
            print(
                f"{source}, {installer}, {version}, {time.monotonic() - started:.0f} s: {outcome}", flush=True
            )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
