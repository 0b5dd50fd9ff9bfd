"""The tables of docs/toggles.md, from the catalogue. `python -m tests.toggles.manual` writes them."""

import re
from pathlib import Path

from labctl.toggles.catalogue.lookup import ARCHITECTURES, TOGGLES
from labctl.toggles.catalogue.parameters import VECTORS

PAGE = Path(__file__).parents[2] / "docs" / "toggles.md"


def brought_up_to_date(page):
    tables = {"toggles": _toggles(), **{name: _words(rows) for name, rows in ARCHITECTURES.items()}}
    pattern = r"(?s)(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: match[1] + tables[match[2]] + match[3], page)


def _toggles():
    rows = [
        [_code(it.name), it.via, "; ".join(filter(None, [_code(*it.values), it.free_form])), it.summary]
        for it in TOGGLES.values()
    ]
    return _table(["Toggle", "Way", "Values", "What it is"], rows)


def _words(switches):
    rows = []
    for switch in switches:
        words = [
            _code(switch.modes[it].words) or "no word" if it in switch.modes else "" for it in ("off", "on", "force")
        ]
        seen = [_code(switch.file), f"flag {_code(switch.flag)}" if switch.flag else ""]
        peers = [it.name for it in switches if switch.group and it.group == switch.group and it is not switch]
        vectors = "all" if switch.vectors == VECTORS else _code(*switch.vectors)
        coupled = _code(*peers, switch.parent)
        rows.append([_code(switch.name), *words, ", ".join(filter(None, seen)) or "nothing", coupled, vectors])
    head = ["Toggle", "`off`", "`on`", "`force`", "Verified by", "Goes off with", "Attack vectors"]
    return _table(head, rows)


def _code(*words):
    return " ".join(f"`{word}`" for word in words if word)


def _table(head, rows):
    used = [at for at in range(len(head)) if any(row[at] for row in rows)]
    return "".join(f"| {' | '.join(row[at] for at in used)} |\n" for row in [head, ["---"] * len(head), *rows])


if __name__ == "__main__":
    PAGE.write_text(brought_up_to_date(PAGE.read_text()))
