"""Generates the tables of docs/toggles.md from the catalogue. `python -m tests.toggles.manual` writes them."""

import re
from pathlib import Path

from labctl.toggles.catalogue.lookup import ARCHITECTURES
from labctl.toggles.kinds.registry import TOGGLES

PAGE = Path(__file__).parents[2] / "docs" / "toggles.md"


def with_current_tables(page):
    """Return the page with each generated table replaced by the current one."""
    tables = {name: _parameter_table(parameters) for name, parameters in ARCHITECTURES.items()}
    tables["toggles"] = _toggle_table()
    pattern = r"(?s)(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: match[1] + tables[match[2]] + match[3], page)


def _toggle_table():
    rows = []
    for toggle in TOGGLES.values():
        values = "; ".join(filter(None, [_code(*toggle.values), toggle.free_form]))
        rows.append([_code(toggle.name), toggle.via, values, toggle.summary])
    return _table(["Toggle", "Way", "Values", "What it is"], rows)


def _parameter_table(parameters):
    rows = []
    for parameter in parameters:
        evidence = [_code(parameter.file), f"flag {_code(parameter.flag)}" if parameter.flag else ""]
        sharing = [
            other.name
            for other in parameters
            if other is not parameter
            and other.shared_mechanism
            and other.shared_mechanism == parameter.shared_mechanism
        ]
        rows.append(
            [
                _code(parameter.name),
                *(_arguments(parameter, mode) for mode in ("off", "on", "force")),
                ", ".join(filter(None, evidence)) or "nothing",
                _code(*sharing, parameter.depends_on),
                "; ".join(f"{rule.mode}: {_code(*rule.vectors)}" for rule in parameter.vector_rules),
            ]
        )
    return _table(
        ["Toggle", "`off`", "`on`", "`force`", "Verified by", "Goes off with", "With these vectors open"], rows
    )


def _arguments(parameter, mode):
    if mode not in parameter.modes:
        return ""
    return _code(parameter.modes[mode].arguments) or "none"


def _code(*texts):
    return " ".join(f"`{text}`" for text in texts if text)


def _table(header, rows):
    """Return a Markdown table, without the columns that are empty in every row."""
    columns = [column for column in range(len(header)) if any(row[column] for row in rows)]
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line[column] for column in columns)} |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text()))
