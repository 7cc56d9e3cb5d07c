"""The plots that a report holds, as images that need no other file."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure

from bayescheck.checks.outcome import Outcome, named
from bayescheck.errors import BadInput
from bayescheck.report.plots.bayes_rule import bayes_panels
from bayescheck.report.plots.canvas import figure_of
from bayescheck.report.plots.cells import MOST_PANELS, in_fits, small_cells
from bayescheck.report.plots.chains import rank_panels, samplers_of, trace_panels
from bayescheck.report.plots.comparison import compared_cells, gap_panels, overlay_panels
from bayescheck.report.plots.forest import forest_panel, large_plates
from bayescheck.report.plots.pairs import paired_cells, plot_pairs
from bayescheck.report.plots.people import is_yes_no_test, people_panel
from bayescheck.report.plots.predictive import predictive_panels

_MOST_TRACED = 2


@dataclass(frozen=True)
class Picture:
    heading: str
    caption: str
    address: str


def result_pictures(outcome: Outcome) -> Iterator[Picture]:
    fit, compared = outcome.fits[outcome.reference], compared_cells(outcome)
    source = f"From {named(outcome.reference)}{'' if fit.posterior.reliable else ', which is unreliable'}."
    if compared:
        caption = "Each engine's posterior. Where a sampler is right, it follows the reference but for noise."
        yield _picture(figure_of(overlay_panels(outcome, compared)), "The engines side by side", caption)
    if cells := small_cells(fit)[:MOST_PANELS]:
        caption = f"The prior is belief before the data, and the posterior is belief after it. {source}"
        yield _picture(figure_of(bayes_panels(cells)), "From prior to posterior", caption)
    if is_yes_no_test(fit.model):
        caption = "What the model expects of 1,000 people. Strong colours mark the result that was seen."
        yield _picture(figure_of([people_panel(fit.model)]), "In people", caption)
    for name in large_plates(fit):
        figure = figure_of([forest_panel(list(outcome.fits.values()), name)], columns=2)
        yield _picture(figure, f"The cells of {name}", "Each cell's posterior, as an interval.")
    if len(paired := paired_cells(fit)) > 1:
        caption = f"Joint draws: a tilted cloud means that two unknowns are learnt together. {source}"
        yield _picture(plot_pairs(paired), "Unknowns in pairs", caption)
    caption = f"Data simulated from the posterior. Observations far from it speak against the model. {source}"
    with suppress(BadInput):  # Some models have no data, or data that cannot be replicated.
        yield _picture(figure_of(predictive_panels(fit)), "The data against its replicates", caption)


def diagnostic_pictures(outcome: Outcome) -> Iterator[Picture]:
    compared, samplers = compared_cells(outcome), samplers_of(list(outcome.all_fits.values()))
    if outcome.gaps and compared:
        yield _picture(
            figure_of(gap_panels(outcome, compared)),
            "Gaps from the reference",
            "Each engine's probabilities less the reference's. A point outside its band is more than Monte "
            "Carlo error explains, and agreement needs every gap to be well within the tolerance.",
        )
    if cells := in_fits(compared[:_MOST_TRACED], samplers):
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
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": heading}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", dpi=130, metadata=metadata)
    content = base64.b64encode(buffer.getvalue()).decode()
    return Picture(heading, caption, f"data:image/svg+xml;base64,{content}")
