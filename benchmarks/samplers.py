"""Run one sampler on one problem, giving its draws, (chain, draw, *cells), and the CPU seconds it took."""

import resource
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import nutpie
import pandas as pd

import bayescheck as bc

CHAINS = 4


def _timer(clock):
    def timer(function, *arguments, **keywords):
        start = clock()
        result = function(*arguments, **keywords)
        return result, clock() - start

    return timer


def _cpu_seconds():
    """Those of this process, and of the child processes that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


timed, cpu_timed = _timer(time.perf_counter), _timer(_cpu_seconds)


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def ours(problem, seed, ess, engine="metropolis"):
    """The whole `fit` call: set-up, warm-up, sampling, summary figures and the DataTree."""
    idata, seconds = cpu_timed(bc.fit, problem.model, engine, ess=ess, seed=seed)
    return {name: idata["posterior"][name].values for name in problem.unknowns}, seconds


def nuts(problem, compiled, seed):
    options = {"chains": CHAINS, "cores": 1, "progress_bar": False, "save_warmup": False}
    trace, seconds = cpu_timed(nutpie.sample, compiled, draws=problem.nutpie_draws, seed=seed, **options)
    return {name: trace["posterior"][name].values for name in problem.unknowns}, seconds


def write_jags_files(folder, model, data, seed):
    """The model, data and seeds, and the commands that load and compile them."""
    (folder / "model.bug").write_text(f"model {{\n{model}\n}}\n")
    (folder / "data.R").write_text("".join(f"{name} <- {_r_value(value)}\n" for name, value in data.items()))
    commands = ['model in "model.bug"', 'data in "data.R"', f"compile, nchains({CHAINS})"]
    for chain in range(1, CHAINS + 1):
        settings = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed * CHAINS + chain}\n'
        (folder / f"seed{chain}.R").write_text(settings)
        commands.append(f'parameters in "seed{chain}.R", chain({chain})')
    return [*commands, "initialize"]


def run_jags(folder, commands):
    (folder / "run.cmd").write_text("\n".join([*commands, "exit\n"]))
    subprocess.run(["jags", "run.cmd"], cwd=folder, check=True, capture_output=True)


def read_coda(folder, names):
    index = pd.read_csv(folder / "CODAindex.txt", sep=" ", names=["cell", "first", "last"])
    chains = [
        pd.read_csv(folder / f"CODAchain{c}.txt", sep=r"\s+", header=None)[1] for c in range(1, CHAINS + 1)
    ]
    draws = np.stack(chains).reshape(CHAINS, len(index), -1).swapaxes(1, 2)
    return {name: draws[..., index["cell"].str.partition("[")[0] == name] for name in names}


def jags(problem, seed):
    """Warm-up and sampling alone: start-up and compiling are subtracted, and output is not timed."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        set_up = write_jags_files(folder, problem.jags, problem.data, seed)
        monitors = [f"monitor {name}" for name in problem.unknowns]
        sampling = [*set_up, f"update {problem.jags_warm_up}", *monitors, f"update {problem.jags_draws}"]
        seconds = cpu_timed(run_jags, folder, sampling)[1] - cpu_timed(run_jags, folder, set_up)[1]
        run_jags(folder, [*sampling, "coda *"])
        return read_coda(folder, problem.unknowns), seconds


def _r_value(value):
    array = np.asarray(value)
    cells = f"c({', '.join(map(repr, array.ravel(order='F').tolist()))})"
    return cells if array.ndim < 2 else f"structure({cells}, .Dim = c{array.shape})"
