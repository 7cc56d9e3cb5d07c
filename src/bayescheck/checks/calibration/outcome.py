"""The ranks of a calibration run, and what they say."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.checks.calibration import uniformity
from bayescheck.errors import quoted
from bayescheck.graph import Array
from bayescheck.model import Model

if TYPE_CHECKING:
    import pandas as pd

LOG_LIKELIHOOD = "log likelihood"
FEWEST_DATASETS = 100
FEWEST_DRAWS = 20
MOST_SHARE_LEFT_OUT = 0.05


@dataclass(frozen=True, repr=False)
class Calibration:
    model: Model
    sampler: str
    """The engines that ran, or the name of the user's function."""
    quantities: tuple[str, ...]
    ranks: Array
    """Fractional ranks, (quantities, data sets): exactly uniform on (0, 1) if the sampler is right."""
    draws: Array
    """For each data set, the number of nearly independent draws that the truth was ranked among."""
    left_out: Mapping[int, str]
    """The data sets that have no ranks, by their number, with the reason."""
    alpha: float
    """The chance that a right sampler gets "disagree", over all quantities together."""
    seed: int

    @property
    def size(self) -> int:
        return self.ranks.shape[1]

    @property
    def points(self) -> Array:
        return uniformity.POINTS

    @cached_property
    def _counts(self) -> Array:
        return uniformity.counts_below(self.ranks)

    @property
    def ecdf(self) -> Array:
        """The ECDF of each quantity's ranks, (quantities, points)."""
        return self._counts / max(self.size, 1)

    @property
    def band(self) -> tuple[Array, Array]:
        """The limits at each of `points`. A quantity is off if its ECDF leaves them anywhere."""
        if not self.size:
            return np.zeros_like(self.points), np.ones_like(self.points)
        least, greatest = uniformity.band(self.size, self.alpha / len(self.quantities))
        return least / self.size, greatest / self.size

    @property
    def resolution(self) -> float:
        """The largest gap between an ECDF and the diagonal that stays within the band."""
        return float(np.max(np.abs(np.array(self.band) - self.points)))

    @cached_property
    def p_values(self) -> Array:
        """Each quantity's p-value times their number (Bonferroni), so that it compares with `alpha`."""
        each = [uniformity.p_value(counts, self.size) for counts in self._counts]
        return np.minimum(1, np.array(each) * len(each))

    @property
    def is_off(self) -> Array:
        return self.p_values <= self.alpha

    @property
    def worst_first(self) -> list[int]:
        """The positions of the quantities, the least uniform first."""
        return np.lexsort((-np.abs(self.ecdf - self.points).max(axis=1), self.p_values)).tolist()

    @property
    def verdict(self) -> str:
        if self.is_off.any() and not self._mixes_poorly:
            return "disagree"
        return "inconclusive" if self.doubts else "agree"

    @property
    def _mixes_poorly(self) -> bool:
        return bool(self.size and np.median(self.draws) < FEWEST_DRAWS)

    @property
    def doubts(self) -> list[str]:
        """Why the ranks do not settle the matter, each with what to do."""
        doubts, asked = [], self.size + len(self.left_out)
        if self._mixes_poorly:
            doubts.append(
                f"A typical fit gave about {np.median(self.draws):.0f} effective draws, and ranks need "
                f"{FEWEST_DRAWS}. Run the sampler for longer."
            )
        if asked < FEWEST_DATASETS:
            doubts.append(f"Only gross faults show in {asked} data sets. Use {FEWEST_DATASETS} or more.")
        if len(self.left_out) > MOST_SHARE_LEFT_OUT * asked:
            doubts.append(
                "Too many data sets are left out for the rest to speak for the model. "
                "If a vague prior makes extreme data, try a narrower one."
            )
        if self.size and LOG_LIKELIHOOD not in self.quantities:
            tested = {key.partition("[")[0] for key in self.quantities}
            absent = quoted(v for v in self.model.unknowns if v.name not in tested)
            doubts.append(
                "The log likelihood could not be ranked, so a sampler that ignores the data would pass. "
                f"Return draws of {absent or 'every unknown'} too."
            )
        return doubts

    def fault(self, position: int) -> str:
        """How the posterior of a quantity is wrong, as the shape of its ranks suggests."""
        if not self.is_off[position]:
            return ""
        centred = self.ranks[position] - 0.5
        # Both are standardised. Ranks all at one end give a shift of 1.7 and a spread of 2.2.
        shift, spread = centred.mean() * 12**0.5, (np.mean(centred**2) - 1 / 12) * 180**0.5
        if 1.5 * abs(shift) < abs(spread):
            return "too narrow" if spread > 0 else "too wide"
        if self.quantities[position] == LOG_LIKELIHOOD:
            return "fits the data too loosely" if shift > 0 else "fits the data too closely"
        return "too low" if shift > 0 else "too high"

    def records(self) -> Iterator[dict[str, Any]]:
        for position, (name, gaps) in enumerate(zip(self.quantities, self.ecdf - self.points, strict=True)):
            yield {
                "quantity": name,
                "largest_gap": float(np.abs(gaps).max()),
                "p_value": float(self.p_values[position]),
                "off": bool(self.is_off[position]),
                "fault": self.fault(position),
            }

    def to_frame(self) -> "pd.DataFrame":
        """One row for each quantity."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "sampler": self.sampler,
            "seed": self.seed,
            "alpha": self.alpha,
            "datasets": self.size,
            "draws": float(np.median(self.draws)) if self.size else 0,
            "resolution": self.resolution,
            "doubts": self.doubts,
            "notes": list(self.model.notes),
            "left_out": {str(number): reason for number, reason in self.left_out.items()},
            "quantities": {record.pop("quantity"): record for record in self.records()},
        }
