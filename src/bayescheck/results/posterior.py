"""What goes into an engine, and what comes out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from bayescheck.errors import BadInput
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model
from bayescheck.results.draws import Draws
from bayescheck.results.marginals import Marginal
from bayescheck.results.precision import Average

MOST_CELLS_DRAWN = 20_000_000

type Progress = Callable[[str, float], None]
"""A callback that is told the task under way, and what share of it is done."""


def no_progress(task: str, share: float) -> None:
    """Show nothing."""


def fresh_seed() -> int:
    return int(np.random.default_rng().integers(2**31))


@dataclass(frozen=True)
class Settings:
    ess: int = 10_000
    """The effective draws wanted of every unknown."""
    seed: int = field(default_factory=fresh_seed)
    interval: float = 0.95
    shortest: bool = False
    points: int | None = None
    """For the grid engine: use the classroom grid, with this many points."""
    jump: float | None = None
    start: float | None = None
    """For the Metropolis engine: the step size and first point of a plain random walk."""
    gives_way: bool = False
    """For the grid engine under `auto`: decline where Metropolis would plainly be quicker."""
    progress: Progress = field(default=no_progress, compare=False, repr=False)

    def __post_init__(self) -> None:
        demands = {
            "ess": (
                isinstance(self.ess, int | np.integer) and 1 <= self.ess <= 10**8,
                "a whole number from 1 to 100,000,000",
            ),
            "seed": (
                isinstance(self.seed, int | np.integer) and 0 <= self.seed < 2**63,
                "a whole number, 0 or more",
            ),
            "interval": (0 < self.interval < 1, "between 0 and 1, such as 0.95"),
            "points": (self.points is None or 2 <= self.points <= 10**6, "from 2 to a million"),
            "jump": (self.jump is None or 0 < self.jump < np.inf, "positive"),
            "start": (self.start is None or self.jump is not None, "given together with `jump`"),
        }
        for name, (is_met, demand) in demands.items():
            if not is_met:
                raise BadInput(f"`{name}` is {getattr(self, name)}, but it must be {demand}.")

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of random numbers that no other purpose shares."""
        return np.random.Generator(np.random.SFC64([self.seed, *purpose.encode()]))

    def independent_draws(self, model: Model) -> int:
        """How many draws an engine that makes independent ones should keep: `ess`, if memory allows."""
        cells = max(1, sum(cell_count(variable.dims) for variable in model.unknowns))
        return 4 * -(-max(100, min(self.ess, MOST_CELLS_DRAWN // cells)) // 4)


@dataclass(frozen=True)
class Answer:
    """The answer to one question under `ask`; NaN where it does not exist or is withheld."""

    value: float
    mcse: float | None = None
    error: float | None = None
    """The estimated error of a value that comes from quadrature."""
    reason: str = ""
    """Why there is no value."""
    at_most: float | None = None
    """An upper bound on a probability too small for the draws to estimate."""

    @property
    def exact(self) -> bool:
        return self.mcse is None and self.error is None


@dataclass(frozen=True)
class Estimate:
    """Figures of each cell of a variable that replace those of its plain draws, which miss rare events."""

    average: Average
    sd: Array | None = None
    table: tuple[Array, Array, Array] | None = None
    """Its sorted values, their probabilities, (cells, values), and the Monte Carlo error of each."""


@dataclass(frozen=True)
class Step:
    """One step of a derivation: a sentence, and perhaps a table whose first row is its header."""

    text: str
    table: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Mode:
    """A region of the posterior that an engine's search found, whether or not its draws reached it."""

    share: float
    """Its estimated share of the posterior mass."""
    box: Mapping[str, tuple[Array, Array]]
    """Lower and upper bounds on unknowns, each shaped like its variable, that hold most of that mass.

    A cell that the mode does not concern has infinite bounds.
    """


@dataclass(frozen=True)
class Posterior:
    """An engine's solution of a prepared model.

    `draws` holds at least the unknowns; predictions and derived variables that it lacks are added from them.
    `marginals` and `answers` hold what the engine knows without simulation, and the draws supply the rest.
    """

    engine: str
    draws: Draws
    marginals: Mapping[str, Marginal] = field(default_factory=dict)
    answers: Mapping[str, Answer] = field(default_factory=dict)
    finite_moments: Mapping[str, int | Array] = field(default_factory=dict)
    """How many moments a heavy-tailed variable has, as one number or by cell: 0 (no mean) or 1 (no sd)."""
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    log_evidence: float | None = None
    evidence_error: float | None = None
    """The estimated error of `log_evidence`; None if it is exact."""
    modes: tuple[Mode, ...] = ()
    """The modes, if a search found several. `check` does not agree while one of them has no draws."""
    problems: tuple[str, ...] = ()
    """Why the result is unreliable, if it is. Each is a sentence."""
    is_only_slow: bool = False
    """Whether its one problem is too few effective draws, from chains that mixed."""
    notes: tuple[str, ...] = ()
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)
    explain: Callable[[], list[Step]] = field(default=list, repr=False)

    @property
    def reliable(self) -> bool:
        return not self.problems
