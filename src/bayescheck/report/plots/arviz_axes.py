"""Have ArviZ draw on an axes of ours. It sees one variable, `x`, and none of the user's words."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayescheck.graph import Array


def dataset(values: Array, *dims: str) -> xr.Dataset:
    coords = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
    return xr.Dataset({"x": (dims, values)}, coords)


@contextmanager
def quiet_arviz() -> Iterator[Any]:
    """ArviZ's plots, without the deprecation warnings that their own use of xarray brings."""
    import arviz_plots

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
        yield arviz_plots


def draw_with_arviz(
    plot: str,
    axes: Axes,
    groups: Mapping[str, xr.Dataset],
    along: str | None = None,
    varied: Mapping[str, Sequence[Any]] | None = None,
    **options: Any,
) -> None:
    """Call ArviZ's `plot`. `varied` gives properties, such as colour, for each place `along` a dim."""
    data, varied = next(iter(groups.values())), varied or {}
    if along == "sample":
        data = data.stack(sample=("chain", "draw"))
    targets = {"figure": axes.get_figure(root=True), "plot": axes}
    viz = xr.DataTree(xr.Dataset({name: np.array(x, dtype=object) for name, x in targets.items()}))
    aes = {name: [along] for name in ("overlay", *varied)} if along else {}
    with quiet_arviz() as arviz:
        collection = arviz.PlotCollection(data, viz, aes=aes, backend="matplotlib", **varied)
        getattr(arviz, plot)(xr.DataTree.from_dict(groups), plot_collection=collection, **options)
