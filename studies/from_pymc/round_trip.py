"""Whether `from_pymc(to_pymc(model))` has the posterior of `model`, by the same engine."""

import numpy as np

import bayescheck as bc

ESS = 400
STANDARD_ERRORS = 5


def round_trip(spec):
    try:
        model = bc.load(spec)
        written = bc.to_pymc(model)
    except bc.BayescheckError as error:
        return "no PyMC form", str(error)
    try:
        again = bc.from_pymc(written)
        after = bc.fit(again, ess=ESS, seed=1)
    except bc.BayescheckError as error:
        after = error
    try:
        before = bc.fit(model, ess=ESS, seed=1)
    except bc.BayescheckError as error:
        return ("both refused" if isinstance(after, Exception) else "DIFFERENT"), str(error)
    if isinstance(after, Exception):
        return "refused", str(after)
    engines = " and ".join(dict.fromkeys(fit.attrs["engine"] for fit in (before, after)))
    note = f"{engines} {' '.join(again.import_notes)}"
    if not (before.attrs["reliable"] and after.attrs["reliable"]):
        return ("unreliable" if before.attrs["reliable"] else "no reference"), note
    for name in before["posterior"].data_vars.keys() & after["posterior"].data_vars.keys():
        if (gap := largest_gap(before["posterior"][name].values, after["posterior"][name].values)) > 1:
            return "DIFFERENT", f"{note} `{name}` by {gap:.1f} times what chance allows"
    return ("same" if " and " not in engines else "other engine"), note


def largest_gap(first, second):
    """The widest gap between the chances of lying below each quartile, as a share of what chance allows."""
    first, second = (x.reshape(x.shape[0] * x.shape[1], -1).astype(float) for x in (first, second))
    cuts = np.quantile(first, [0.25, 0.5, 0.75], axis=0, method="lower")[:, None]
    cuts = cuts + 1e-9 * np.abs(cuts)
    gaps = np.abs((first <= cuts).mean(axis=1) - (second <= cuts).mean(axis=1))
    return gaps.max() / (STANDARD_ERRORS * np.sqrt(2 * 0.25 / ESS))
