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
    """Belief after each batch: `to_frame()`, `plot()`, and each of the `stages` with its figures."""

    display = analysis.show_update

    def plot(self) -> "Figure":
        from bayescheck.report.plots.series import plot_update

        return plot_update(self)


class SweepResult(Displayed, Sweep):
    """The answers at each of `values`: `to_frame()`, `plot()`, and each of the `stages` with its figures."""

    display = analysis.show_sweep

    def plot(self) -> "Figure":
        from bayescheck.report.plots.series import plot_sweep

        return plot_sweep(self)


class CompareResult(Displayed, ModelComparison):
    """Models weighed by their evidence: `best`, `probabilities`, `bayes_factor(a, b)` and `to_frame()`."""

    display = analysis.show_comparison


class LooResult(Displayed, CrossValidation):
    """Models scored by cross-validation: `best`, `pareto_k` and `to_frame()`."""

    display = analysis.show_loo


class CalibrationResult(Displayed, Calibration):
    """The `verdict`, with the `ranks` of each of the `quantities`, `to_frame()` and `plot()`.

    It is true only if the verdict is "agree".
    """

    display = analysis.show_calibration

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def plot(self) -> "Figure":
        from bayescheck.report.plots.calibration import plot_calibration

        return plot_calibration(self)


class SimulationResult(Displayed, Simulation):
    """The simulated `data` and the `truth` behind it; `to_model()` is the model with that data."""

    display = analysis.show_simulation
