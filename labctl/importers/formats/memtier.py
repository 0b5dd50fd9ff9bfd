"""memtier_benchmark's tables. The row Totals is a run; of `--run-count`'s best, worst and average, only the average."""

import re
from collections.abc import Iterator, Sequence

from labctl.importers.log import Line, Log, find, split_runs
from labctl.importers.records import ImportedRun, ImportOptions, ParsedFile
from labctl.importers.results import NUMBER, latency, program_run
from labctl.model.results import Metric

_THREADS = r"(\d+) +Threads$"
_CONNECTIONS = r"(\d+) +Connections per thread"
_PROGRESS = r"\[RUN #\d+"
_TITLE = r"(ALL STATS|BEST RUN RESULTS|WORST RUN RESULTS|AGGREGATED AVERAGE RESULTS)"
_HEADER = r"(Type\s+Ops/sec.*)"
_TOTALS = r"(Totals\s+\d+\.\d+(?:\s+(?:[\d.]+|---|-?nan)){3,})$"
LANDMARKS = (_CONNECTIONS, _PROGRESS, _TITLE, _HEADER, _TOTALS)


def read(log: Log, options: ImportOptions) -> ParsedFile:
    """Return a run for each table of results, and a warning for each run that has none."""
    parsed = ParsedFile([])
    for stream in log.streams:
        if not find(stream, f"({'|'.join(LANDMARKS)})"):
            continue
        header = None
        for lines, table in _results(stream):
            header = find(table, _HEADER) or header
            if run := _run(lines, header, find(table, _TOTALS)):
                parsed.runs.append(run)
            else:
                parsed.warnings.append(
                    f"{log.where(lines[0])}: this memtier_benchmark run was not read; "
                    "it needs the whole row Totals of ALL STATS or of the average"
                )
    return parsed


def _results(stream: Sequence[Line]) -> Iterator[tuple[list[Line], list[Line]]]:
    """Yield all the lines of each run, and those of the table that holds its result, which may be missing."""
    lines: list[Line] = []
    for table in split_runs(stream, (_PROGRESS, _THREADS, _CONNECTIONS, _TITLE, _HEADER, _TOTALS), repeated=_PROGRESS):
        title = find(table, _TITLE) or ""
        if lines and not title.startswith(("WORST", "AGGREGATED")):
            yield lines, []
            lines = []
        lines += table
        if not title.startswith(("BEST", "WORST")):
            yield lines, table
            lines = []
    if lines:
        yield lines, []


def _run(lines: Sequence[Line], header: str | None, totals: str | None) -> ImportedRun | None:
    columns = re.findall(r"(?:Avg\. |p[\d.]+ )?\S+", header or "")
    cells = (totals or "").split()
    if not header:  # Only the first column is the same in all versions and modes.
        columns, cells = ["Type", "Ops/sec"], cells[:2]
    if len(cells) != len(columns):
        return None
    metrics = {}
    for column, cell in zip(columns, cells, strict=True):
        if not re.fullmatch(NUMBER, cell):
            continue
        if column == "Ops/sec":
            metrics["ops_per_s"] = Metric(float(cell), "higher")
        elif match := re.fullmatch(rf"(?:Avg\. |p({NUMBER}) )?Latency", column):
            metrics |= latency(match[1] or "mean", cell)
    params = {"threads": find(lines, _THREADS), "connections": find(lines, _CONNECTIONS)}
    return program_run("memtier", params, metrics, lines) if "ops_per_s" in metrics else None
