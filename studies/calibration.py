"""Measure the error rates of `calibrate`. From the project's root: `python -m studies.calibration`.

Data sets are independent, so one long run cut into pieces gives independent short runs.
docs/reference/calibration.md has the figures.
"""

from dataclasses import dataclass, replace

from scipy.signal import lfilter

import bayescheck as bc

MODEL = "data: {y: 0}\nmodel: |\n  mu ~ Normal(0, 1)\n  y ~ Normal(mu, 1)"


@dataclass(frozen=True)
class Chain:
    """An AR(1) chain whose target is the posterior of `MODEL`, but for the faults given."""

    shift: float = 0.0
    scale: float = 1.0
    autocorrelation: float = 0.0
    draws: int = 200

    def __call__(self, data, rng):
        noise = rng.normal(size=self.draws)
        noise[1:] *= (1 - self.autocorrelation**2) ** 0.5
        z = lfilter([1], [1, -self.autocorrelation], noise)
        return {"mu": data["y"] / 2 + (self.shift + self.scale * z) * 0.5**0.5}


def prior(data, rng):
    return {"mu": rng.normal(size=200)}


def short_runs(result, size):
    pieces = (slice(start, start + size) for start in range(0, result.size - size + 1, size))
    return [replace(result, ranks=result.ranks[:, piece], draws=result.draws[piece]) for piece in pieces]


SAMPLERS = {
    "right, independent draws": (Chain(), 30_000),
    "right, autocorrelation 0.9": (Chain(autocorrelation=0.9, draws=1000), 30_000),
    "returns the prior": (prior, 5_000),
    "shifted by 0.2 sd": (Chain(shift=0.2), 10_000),
    "sd 20% too small": (Chain(scale=0.8), 10_000),
}


def main():
    for seed, (name, (sampler, datasets)) in enumerate(SAMPLERS.items()):
        result = bc.calibrate(bc.parse(MODEL), sampler, datasets=datasets, seed=seed)
        for size in (100, 500):
            verdicts = [run.verdict for run in short_runs(result, size)]
            counts = ", ".join(f"{verdicts.count(word)} {word}" for word in sorted(set(verdicts)))
            print(f"{name}, {len(verdicts)} runs of {size} data sets: {counts}", flush=True)


if __name__ == "__main__":
    main()
