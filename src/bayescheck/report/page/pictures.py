"""The plots that a report holds, as images that need no other file."""

import base64
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure

from bayescheck.checks.outcome import Outcome, named
from bayescheck.errors import BadInput
from bayescheck.report.order import MOST_NAMED_CELLS, asked_first, reference_of, shown_cells
from bayescheck.report.plots.bayes_rule import bayes_panels
from bayescheck.report.plots.canvas import figure_of
from bayescheck.report.plots.cells import (
    LARGEST_PLATE_IN_PANELS,
    Cell,
    cells_of,
    choose_cells,
    in_fits,
    size_of,
)
from bayescheck.report.plots.chains import rank_panels, samplers_of, trace_panels
from bayescheck.report.plots.comparison import compared_cells, gap_panels, overlay_panels
from bayescheck.report.plots.fitted import fitted_panels, predictors
from bayescheck.report.plots.forest import forest_panel, plates
from bayescheck.report.plots.pairs import paired_cells, plot_pairs
from bayescheck.report.plots.people import is_yes_no_test, people_panel
from bayescheck.report.plots.predictive import predictive_panels
from bayescheck.report.terminal import too_few_draws
from bayescheck.results.fit import Fit

_MOST_TRACED = 2
_MOST_FORESTS = 4
_MOST_CURVES = 9


@dataclass(frozen=True)
class Picture:
    heading: str
    caption: str
    address: str


def page_pictures(
    result: Fit | Outcome, show: Sequence[str], along: Sequence[str]
) -> dict[str, Iterable[Picture]]:
    """The pictures of each part of the page, which are drawn as they are asked for."""
    fit = reference_of(result)
    pictures: dict[str, Iterable[Picture]]
    if isinstance(result, Outcome):
        fits, traced = list(result.all_fits.values()), compared_cells(result, among=show)
        pictures = {"engine_pictures": _engine_pictures(result, traced)}
    else:
        fits, traced, pictures = [fit], choose_cells(fit) if fit.roles["unknown"] else [], {}
    return pictures | {
        "result_pictures": [] if too_few_draws(fit) else _result_pictures(fit, show, along),
        "chain_pictures": _chain_pictures(fits, traced),
    }


def _result_pictures(fit: Fit, show: Sequence[str], along: Sequence[str]) -> Iterator[Picture]:
    source = f"From {named(fit.engine)}{'' if fit.posterior.reliable else ', which is unreliable'}."
    names, belief = asked_first(fit, show), fit.belief
    large = [name for name in plates(fit) if name in names and size_of(fit, name) > MOST_NAMED_CELLS]
    for name in large if show else large[:_MOST_FORESTS]:
        figure = figure_of([forest_panel([fit], name)], columns=2)
        yield _picture(figure, f"The cells of {name}", f"Each cell's {belief}. {source}")
    drawn = [name for name in names if name in fit.posterior.draws.values]
    singles = [name for name in drawn if size_of(fit, name) == 1]
    unknowns = [name for name in drawn if name in fit.roles["unknown"] and name not in singles]
    small = [name for name in unknowns if len(shown_cells(fit, name)) <= LARGEST_PLATE_IN_PANELS]
    cells = [cell for name in (*singles, *small) for cell in cells_of(fit, name)]
    if cells:
        caption = f"The prior is belief before the data, and the posterior is belief after it. {source}"
        figure = figure_of(bayes_panels(cells if show else cells[:_MOST_CURVES]))
        yield _picture(figure, "The prior" if fit.is_prior else "From prior to posterior", caption)
    if is_yes_no_test(fit.model):
        caption = "What the model expects of 1,000 people. Strong colours mark the result that was seen."
        yield _picture(figure_of([people_panel(fit.model)]), "In people", caption)
    with suppress(BadInput):  # Some models have no data, or data that cannot be replicated.
        if columns := along or predictors(fit.model):
            caption = f"What the {belief} expects at each value of a column. {source}"
            yield _picture(figure_of(fitted_panels(fit, columns)), "The curve and the data", caption)
        caption = (
            f"Data simulated from the {belief}. Observations far from it speak against the model. {source}"
        )
        yield _picture(figure_of(predictive_panels(fit)), "The data against its replicates", caption)
    if fit.roles["unknown"] and len(paired := paired_cells(fit)) > 1:
        caption = f"Joint draws: a tilted cloud means that two unknowns are learnt together. {source}"
        yield _picture(plot_pairs(paired), "Unknowns in pairs", caption)


def _engine_pictures(outcome: Outcome, compared: Sequence[Cell]) -> Iterator[Picture]:
    if compared:
        caption = "Each engine's posterior. Where a sampler is right, it follows the reference but for noise."
        yield _picture(figure_of(overlay_panels(outcome, compared)), "The engines overlaid", caption)
    if outcome.gaps and compared:
        yield _picture(
            figure_of(gap_panels(outcome, compared)),
            "Gaps from the reference",
            "Each engine's probabilities less the reference's. A point outside its band is more than Monte "
            "Carlo error explains, and agreement needs every gap to be well within the tolerance.",
        )


def _chain_pictures(fits: Sequence[Fit], chosen: Sequence[Cell]) -> Iterator[Picture]:
    samplers = samplers_of(fits)
    if cells := in_fits(chosen[:_MOST_TRACED], samplers):
        columns = max(2, len(samplers)) if len(cells) > 1 else 1
        caption = (
            "Each chain's draws in order, one shade for each chain. Healthy chains overlap and do not drift."
        )
        yield _picture(figure_of(trace_panels(cells), columns=columns), "Traces", caption)
        caption = "Chains that explore the same posterior seldom leave the band."
        yield _picture(figure_of(rank_panels(cells), columns=columns), "Ranks", caption)


def _picture(figure: Figure, heading: str, caption: str) -> Picture:
    """An SVG whose words stay text, so that the browser supplies any letters that matplotlib's font lacks."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": heading}):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", dpi=130, metadata=metadata)
    content = base64.b64encode(buffer.getvalue()).decode()
    return Picture(heading, caption, f"data:image/svg+xml;base64,{content}")
