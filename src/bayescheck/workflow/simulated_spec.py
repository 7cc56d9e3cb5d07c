"""A simulated data set as a spec of its own, ready for any command."""

from collections.abc import Mapping
from io import StringIO
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode

from bayescheck.spec.document import KEYS
from bayescheck.workflow.plain_data import cells_of, spec_of
from bayescheck.workflow.simulation import Simulation


def spec_text(simulation: Simulation, files: Mapping[str, str]) -> str:
    """The spec with the simulated data, and with its tables, by dim, read from `files`."""
    model, spec = simulation.model, spec_of(simulation.model)
    values = {name: cells_of(model, datum) for name, datum in spec.data.items()}
    for name, simulated in simulation[0].data.items():
        dims = model.random[name].dims
        if len(dims) == 1 and dims[0].name in files:
            values.pop(name, None)
        else:
            values[name] = np.asarray(simulated)
    data = {
        _key(name, spec.data[name].dims if name in spec.data else None): x.tolist()
        for name, x in values.items()
    }
    tables: dict[str, Any] = {
        dim: {"file": file, "columns": {**headers}}
        if (headers := spec.document.tables[dim].headers)
        else file
        for dim, file in files.items()
    }
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = None, False  # type: ignore[assignment]
    # As nodes, the other sections keep every value just as it was typed.
    root = yaml.compose(spec.text)
    sections = {key.value: (key, node) for key, node in root.value if key.value not in ("data", "tables")}
    made = {"source": f"Simulated, with seed {simulation.seed}.", "data": data, "tables": tables}
    for key, node in yaml.representer.represent_data({k: v for k, v in made.items() if v}).value:
        sections[key.value] = key, node
    ordered = sorted(sections.values(), key=lambda pair: KEYS.index(pair[0].value))
    text = StringIO()
    yaml.serialize(MappingNode(root.tag, ordered, flow_style=False), text)
    return text.getvalue()


def _key(name: str, dims: tuple[str, ...] | None) -> str:
    return f"{name}[{', '.join(dims)}]" if dims else name
