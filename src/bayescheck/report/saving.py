"""Save a fit or a check in whatever form a file's name asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bayescheck.checks.outcome import Outcome
from bayescheck.model import Model
from bayescheck.model.preparation import prepare
from bayescheck.report import files
from bayescheck.report.figure_table import figure_table
from bayescheck.report.order import check_shown, reference_of
from bayescheck.results.fit import Fit
from bayescheck.results.groups import check_groups

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class View:
    """What the user wants to see of a result."""

    show: Sequence[str] = ()
    along: Sequence[str] = ()
    """The columns to draw a fitted curve against."""
    predictive: bool = False
    command: Sequence[str] = ()

    def check(self, model: Model, prepared: Model | None = None) -> None:
        """Refuse what the model does not have, before any engine is run."""
        if self.show:
            check_shown(prepared or prepare(model), self.show)
        if self.along or self.predictive:
            from bayescheck.report.plots.fitted import check_columns

            check_groups(model, ["posterior_predictive"])
            check_columns(model, self.along)

    def save(self, result: Fit | Outcome, path: Path, *, is_last_use: bool = False) -> None:
        """A table, a page or a plot. The table of a check is that of its reference."""
        if path.suffix.lower() in files.TABLES:
            files.write_table(path, *figure_table(result, self.show))
        elif path.suffix.lower() in files.PAGES:
            from bayescheck.report.page import make_page

            page = make_page(result, self.command, self.show, self.along, is_last_use=is_last_use)
            files.write_page(path, page)
        else:
            files.write_figure(path, self.figure(result))

    def figure(self, result: Fit | Outcome) -> "Figure":
        from bayescheck.report.plots.overview import plot_against_data, plot_check, plot_fit

        if self.along or self.predictive:
            return plot_against_data(reference_of(result), self.along, self.predictive)
        return plot_check(result, self.show) if isinstance(result, Outcome) else plot_fit(result, self.show)
