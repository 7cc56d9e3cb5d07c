"""The results of the analyses, which show themselves at the prompt and in Jupyter."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from bayescheck.checks.calibration.outcome import Calibration
from bayescheck.report import analysis
from bayescheck.workflow.comparing import ModelComparison
from bayescheck.workflow.cross_validation import CrossValidation
from bayescheck.workflow.simulation import Simulation
from bayescheck.workflow.sweeping import Sweep
from bayescheck.workflow.updating import Update

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Displayed:
    display: ClassVar[Callable[[Any], analysis.Display]]

    def __repr__(self) -> str:
        return str(self.display())

    def _repr_html_(self) -> str:
        return self.display().html()


class UpdateResult(Displayed, Update):
    """Belief after each batch. It has `to_frame()`, `to_json()` and `plot()`.

    Attributes
    ----------
    stages
        One fit for the prior, unless that is improper, and one after each batch. Each has its
        `variables` and `answers`, which are dicts of figures by name.
    steps
        How many batches each stage has seen.
    """

    display = analysis.show_update

    def plot(self) -> "Figure":
        from bayescheck.report.plots.series import plot_update

        return plot_update(self)


class SweepResult(Displayed, Sweep):
    """The answers at each value. It has `to_frame()`, `to_json()` and `plot()`.

    Attributes
    ----------
    name, values
        What was varied, and its value at each stage.
    stages
        One fit for each value, as in `UpdateResult`.
    """

    display = analysis.show_sweep

    def plot(self) -> "Figure":
        from bayescheck.report.plots.series import plot_sweep

        return plot_sweep(self)


class CompareResult(Displayed, ModelComparison):
    """Models weighed by their evidence. It has `to_frame()` and `to_json()`.

    `bayes_factor(a, b)` is how many times as probable the observations are under `a` as under `b`.

    Attributes
    ----------
    best
        The name of the model with the highest evidence.
    probabilities
        The posterior probability of each model, given that one of them is true.
    reliable, problems
        Whether every evidence can be trusted, and if not, why.
    """

    display = analysis.show_comparison


class LooResult(Displayed, CrossValidation):
    """Models scored by cross-validation. It has `to_frame()` and `to_json()`.

    Attributes
    ----------
    best
        The name of the model with the highest expected log predictive density.
    pareto_k
        For each model, that of each observation.
    reliable, problems
        Whether every score can be trusted, and if not, why.
    """

    display = analysis.show_loo


class CalibrationResult(Displayed, Calibration):
    """What `calibrate` found. It is true only if it agrees, and has `to_frame()`, `to_json()` and `plot()`.

    Attributes
    ----------
    verdict
        "agree", "disagree" or "inconclusive".
    quantities, ranks
        What was ranked, and an array (quantity, data set) of ranks, uniform if the sampler is right.
    left_out
        The data sets that have no ranks, by their number, with the reason.
    """

    display = analysis.show_calibration

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def plot(self) -> "Figure":
        from bayescheck.report.plots.calibration import plot_calibration

        return plot_calibration(self)


class SimulationResult(Displayed, Simulation):
    """Simulated data. `to_model()` is the model with that data, and `to_frame()` the data as a table.

    Attributes
    ----------
    data
        The observations by name, as `with_data` takes them.
    truth
        The values of the unobserved variables that made the data.
    """

    display = analysis.show_simulation
