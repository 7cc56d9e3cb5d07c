"""Series that are worked out one step after another, as PyTensor scans."""

from collections.abc import Callable, Hashable, Mapping

import pytensor
import pytensor.tensor as pt

from bayescheck.engines.pymc.translation.tensors import Labelled, Tensor, Translator
from bayescheck.graph import Dim, Dims, merged_dims
from bayescheck.graph.recursion import Recursion


def recursion(node: Recursion, parts: list[Labelled], translate: Translator) -> Labelled:
    extra = merged_dims(*(part.others(child.dims) for part, child in zip(parts, node.children, strict=True)))
    inputs = {variable.name: part for variable, part in zip(node.inputs, parts, strict=True)}
    pasts = {past.name: (node, lag) for lag, past in node.pasts.items()}
    outputs = {node: (*extra, *node.step.dims)}
    return scanned(lambda inner: {node: inner(node.step)}, node.dim, inputs, pasts, outputs, translate)[node]


def scanned[K: Hashable](
    step: Callable[[Translator], Mapping[K, Labelled]],
    time: Dim,
    inputs: Mapping[str, Labelled],
    pasts: Mapping[str, tuple[K, int]],
    outputs: Mapping[K, Dims],
    translate: Translator,
) -> dict[K, Labelled]:
    """What `step` gives at each step of `time`. `outputs` has the dims of one step of each.

    Its translator holds `inputs` at that step, and `pasts`: an output so many steps before, or else zero.
    """
    moving = {name: x for name, x in inputs.items() if time in x.dims}
    still = {name: x for name, x in inputs.items() if name not in moving}
    lags = {key: {name: lag for name, (of, lag) in pasts.items() if of == key} for key in outputs}
    arguments = {name: x.others([time]) for name, x in moving.items()}
    arguments |= {name: outputs[key] for key in outputs for name in lags[key]}
    arguments |= {name: x.dims for name, x in still.items()}

    def start(key: K) -> dict[str, Tensor] | None:
        if not (taps := [-lag for lag in lags[key].values()]):
            return None
        reach = [] if taps == [-1] else [-min(taps)]
        return {"initial": pt.zeros([*reach, *map(translate.length, outputs[key])]), "taps": taps}

    def one_step(*tensors: Tensor) -> list[Tensor]:
        inner = Translator(dict(zip(arguments, map(Labelled, tensors, arguments.values()), strict=True)))
        results = step(inner)
        return [inner.full(results[key], dims).astype("float64") for key, dims in outputs.items()]

    series = pytensor.scan(
        one_step,
        sequences=[x.aligned((time, *arguments[name])) for name, x in moving.items()],
        outputs_info=list(map(start, outputs)),
        non_sequences=[x.tensor for x in still.values()],
        n_steps=translate.length(time),
        return_list=True,
        return_updates=False,
    )
    return {key: Labelled(x, (time, *dims)) for (key, dims), x in zip(outputs.items(), series, strict=True)}
