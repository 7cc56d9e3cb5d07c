"""A simulated data set as a spec of its own, ready for any command."""

from collections.abc import Mapping
from io import StringIO
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode

from bayescheck.frontends.spec.syntax.reading import KEYS
from bayescheck.frontends.spec.syntax.statements import names_in
from bayescheck.workflow.plain_data import cells_of, spec_of, table_columns
from bayescheck.workflow.simulated_data import entries_of, outdated, spread
from bayescheck.workflow.simulation import Simulation


def spec_text(simulation: Simulation, files: Mapping[str, str]) -> str:
    """The spec with the simulated data, and with its tables, by dim, read from `files`."""
    model, spec = simulation.model, spec_of(simulation.model)
    columns = {name for dim in files for name in table_columns(spec, dim)} | outdated(model)
    values = {name: cells_of(model, datum) for name, datum in spec.data.items() if name not in columns}
    moved_to_tables: list[str] = []
    entries = entries_of(model, simulation.observations)
    for name, simulated in simulation[0].data.items():
        dims = entries[name][0].dims
        if (len(dims) == 1 or spread(model, name)) and dims[0].name in files:
            values.pop(name, None)
            moved_to_tables += [name] if name in spec.document.data else []
        else:
            values[name] = np.asarray(simulated)
    keys = {name: f"{name}[{', '.join(datum.dims)}]" for name, datum in spec.data.items() if datum.dims}
    data = {keys.get(name, name): x.tolist() for name, x in values.items()}
    dropped = outdated(model) - {header for name in entries for header in spread(model, name)}
    dropped |= {
        name for line in spec.document.filters.values() for name in names_in(line.body)
    } - spec.document.possible_columns
    tables: dict[str, Any] = {}
    for dim, file in files.items():
        # Data that moves into a table is named, or its column might be refused as a parameter's.
        moved = {name: name for name in moved_to_tables if entries[name][0].dims[0].name == dim}
        renamed = spec.document.tables[dim].headers
        headers = moved | {name: header for name, header in renamed.items() if name not in dropped}
        tables[dim] = {"file": file, "columns": headers} if headers else file
    made = {"source": f"Simulated, with seed {simulation.seed}.", "data": data, "tables": tables}
    new, text = StringIO(), StringIO()
    _yaml().dump({key: section for key, section in made.items() if section}, new)
    # As nodes, the other sections keep every value just as it was typed.
    root = _yaml().compose(spec.text)
    sections = [(key, node) for key, node in root.value if key.value not in made]
    sections += _yaml().compose(new.getvalue()).value
    sections.sort(key=lambda section: KEYS.index(section[0].value))
    _yaml().serialize(MappingNode(root.tag, sections, flow_style=False), text)
    return text.getvalue()


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = None, 110
    yaml.representer.sort_base_mapping_type_on_output = False
    return yaml
