"""The work of `report`, `compare`, `export` and `import`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from labctl.analysis.summary import Summary, load_summary
from labctl.cli import output, terminal
from labctl.history.store import History
from labctl.reports import report as outline
from labctl.reports.blocks import Block
from labctl.reports.export import Format, Level
from labctl.reports.export import export as write_export
from labctl.reports.json_format import report_json
from labctl.reports.render.text import as_text

if TYPE_CHECKING:
    from labctl.importers.records import ImportOptions

_ENDINGS = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html", ".json": "json"}


def report(names: Sequence[str], baseline: str | None, format: str | None, path: Path | None, brief: bool) -> None:
    with History() as history:
        summaries = [load_summary(history, id, baseline) for id in dict.fromkeys(map(history.find, names))]
    _write_report(summaries, format, path, brief=brief, as_array=len(names) > 1)


def print_brief(history: History, ids: Sequence[int], as_json: bool) -> None:
    summaries = [load_summary(history, id) for id in ids]
    _write_report(summaries, "json" if as_json else "text", None, brief=True, as_array=len(ids) > 1)


def compare(before: str, after: str, format: str | None, path: Path | None) -> None:
    from labctl.analysis.diff import diff_experiments
    from labctl.reports.sections.diff import diff_json, diff_report

    with History() as history:
        found = diff_experiments(
            load_summary(history, history.find(before)), load_summary(history, history.find(after))
        )
    _write(lambda: diff_report(found), lambda: diff_json(found), format, path)


def export(names: Sequence[str], level: Level, format: Format | None, path: Path | None) -> None:
    with History() as history:
        ids = list(dict.fromkeys(map(history.find, names)))
        with output.opened(path) as file:
            write_export(history, ids, level, format or ("json" if _format_of(path) == "json" else "csv"), file)


def import_files(files: Sequence[Path], choices: "ImportOptions", into: str | None, as_json: bool) -> None:
    from labctl.importers.store import import_results

    with History() as history:
        ids = import_results(history, files, choices, into=None if into is None else history.find(into))
        print_brief(history, ids, as_json)
    terminal.say(f"Imported as experiment{'s' if ids[1:] else ''} {', '.join(map(str, ids))}.")


def _write_report(
    summaries: Sequence[Summary], format: str | None, path: Path | None, *, brief: bool, as_array: bool
) -> None:
    def blocks() -> list[Block]:
        return outline.brief_report(summaries) if brief else outline.full_report(summaries)

    _write(blocks, lambda: [*map(report_json, summaries)] if as_array else report_json(summaries[0]), format, path)


def _write(
    blocks: Callable[[], list[Block]], data: Callable[[], object], format: str | None, path: Path | None
) -> None:
    format = format or _format_of(path)
    if format == "json":
        text = json.dumps(data(), indent=2)
    elif format == "html":
        from labctl.reports.render.html import as_html

        text = as_html(blocks())
    elif format == "markdown":
        from labctl.reports.render.markdown import as_markdown

        text = as_markdown(blocks())
    else:
        text = as_text(blocks(), output.width(path), charts=output.on_terminal(path))
    with output.opened(path, for_terminal=format == "text") as file:
        file.write(text + "\n")


def _format_of(path: Path | None) -> str:
    return _ENDINGS.get(path.suffix.lower(), "text") if path else "text"
