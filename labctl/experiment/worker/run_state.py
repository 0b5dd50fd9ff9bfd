"""Adding to a run's state the values that its server and workload really had."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from labctl.model.results import Run
from labctl.model.toggle_names import IGNORED
from labctl.text import value_text


def with_case_values(run: Run, varied_keys: Mapping[str, str], server_values: Mapping[str, str]) -> Run:
    """Return the run with a setting in its state for each toggle by which any profile varies its case.

    The baseline's runs get them too, so a toggle that asks for what the server had anyway leaves the same state.
    """
    if not run.state or not varied_keys:
        return run
    values = {
        name: server_values.get(key, IGNORED) if key.startswith("server.") else _parameter(run.params, key)
        for name, key in varied_keys.items()
    }
    warnings = [
        f"the server ignored {name}: it has no such setting; check its spelling, and that its extension is loaded"
        for name, value in values.items()
        if value == IGNORED and name in run.state.toggles
    ]
    state = replace(run.state, settings={**run.state.settings, **values})
    return replace(run, state=state, warnings=(*run.warnings, *warnings))


def _parameter(params: Mapping[str, Any], key: str) -> str:
    """Return the value of `workload.NAME` or `workload.NAME.ENTRY` among a run's parameters, as text."""
    _, field, *entry = key.split(".", 2)
    value = params[field].get(entry[0]) if entry else params[field]
    return "unset" if value is None else value_text(value)
