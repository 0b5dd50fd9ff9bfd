"""The output of redis-benchmark and valkey-benchmark: in full, with `-q`, or with `--csv`. Each test is a case."""

import re
from collections.abc import Iterator, Mapping, Sequence

from labctl.errors import InputError
from labctl.importers.formats.table.grids import split_cells
from labctl.importers.formats.table.sheet import column_name
from labctl.importers.log import Line, Log, find, split_runs
from labctl.importers.numbers import NumberCell, decimal_sign, parse_number, read_number
from labctl.importers.records import ImportedRun, ImportOptions, ParsedFile
from labctl.importers.results import NUMBER, latency, program_run
from labctl.model.results import Metric

_BUILT_IN_TEST = (
    r"(?:PING_[A-Z]+|M?[GS]ET|INCR|[LRS]POP|[LR]PUSH|[SZX]ADD|HSET|ZPOPMIN|LRANGE_\d+|FUNCTION_LOAD|FCALL)"
    r"(?: \([^()]*\))?"
)
_TITLE = r"====== (.+) ======"
_COMPLETED = r"\d+ requests completed in "
_RATE = r"(?:throughput summary: )?(\S+) requests per second$"
_QUIET = re.compile(rf"(?!throughput summary)(.+): (\S+) requests per second(?:, p50=({NUMBER}) msec)?$")
_CSV_HEADER = r'"?test"?([,;\t])"?rps\b'
_CSV_ROW = rf'"{_BUILT_IN_TEST}","\d'
_CSV_COLUMNS = ("test", "rps", "avg", "min", "p50", "p95", "p99", "max")
_PARAMETERS = {
    "clients": r"(\d+) parallel clients",
    "size": r"(\d+) bytes payload",
    "keepalive": r"keep alive: (0)",
    "threads": r"threads: (\d+)$",
    "cluster": r"cluster mode: (yes)",
}
LANDMARKS = (
    _TITLE,
    _COMPLETED,
    "throughput summary: ",
    rf"{_BUILT_IN_TEST}: (?:\S+ requests per second|rps=)",
    _CSV_HEADER,
    _CSV_ROW,
)

_Result = tuple[Line, ImportedRun | None]
"""A test's first line, and its run if that could be read."""


def read(log: Log, options: ImportOptions) -> ParsedFile:
    """Return a run for each result of a test, and a warning for each test that has none."""
    parsed = ParsedFile([])
    for stream in log.streams:
        results = [*_full(stream), *_quiet(stream), *_csv(stream)]
        for line, run in sorted(results, key=lambda result: result[0].number):
            if run:
                parsed.runs.append(run)
            else:
                parsed.warnings.append(
                    f"{log.where(line)}: this redis-benchmark test has no name, or no result that can be read"
                )
    return parsed


def _full(stream: Sequence[Line]) -> Iterator[_Result]:
    for lines in split_runs(stream, (_TITLE, _COMPLETED, _RATE)):
        # Other programs print such titles too.
        if not find(lines, f"({_COMPLETED}|{_RATE})"):
            continue
        printed_values = {"rps": find(lines, _RATE) or ""}
        texts = [line.text for line in lines if line.text]
        if "latency summary (msec):" in texts[:-2]:
            start = texts.index("latency summary (msec):")
            printed_values |= zip(texts[start + 1].split(), texts[start + 2].split(), strict=False)
        params = {name: find(lines, pattern) for name, pattern in _PARAMETERS.items()}
        params["keepalive"] = params["keepalive"] and "no"
        yield lines[0], _run(find(lines, _TITLE), params, printed_values, lines)


def _quiet(stream: Sequence[Line]) -> Iterator[_Result]:
    unfinished = None
    for line in stream:
        if match := _QUIET.match(line.text):
            yield line, _run(match[1], {}, {"rps": match[2], "p50": match[3] or ""}, [line])
        if match or re.match(_TITLE, line.text):
            unfinished = None
        elif ": rps=" in line.text:
            unfinished = unfinished or line
    if unfinished:
        yield unfinished, None


def _csv(stream: Sequence[Line]) -> Iterator[_Result]:
    """Yield the rows below a header. Before version 6 there is none, and a row has only the test and its rate."""
    columns: Sequence[str] = _CSV_COLUMNS
    delimiter, has_header, in_table = ",", False, False
    for line in stream:
        if header := re.match(_CSV_HEADER, line.text):
            delimiter, has_header, in_table = header[1], True, True
            columns = [column_name(cell).removesuffix("_latency_ms") for cell in split_cells(line.text, delimiter)]
        elif line.text.strip(f'"{delimiter}'):
            is_quoted_row = re.match(_CSV_ROW, line.text) or (has_header and re.match(f'".*"{delimiter}"', line.text))
            in_table = bool(is_quoted_row or (in_table and line.text.count(delimiter) >= len(columns) - 1))
            if in_table:
                yield line, _csv_run(split_cells(line.text, delimiter), columns, line)


def _csv_run(cells: Sequence[str], columns: Sequence[str], line: Line) -> ImportedRun | None:
    """Return a row's run. A spreadsheet may have saved its numbers with other separators."""
    texts = {name: NumberCell("", text) for name, text in zip(columns, cells, strict=False) if text}
    numbers = {name: cell for name, cell in texts.items() if name in _CSV_COLUMNS[1:]}
    try:
        decimal = decimal_sign(numbers.values(), point_is_usual=True)
        values = {name: f"{read_number(cell, decimal):f}" for name, cell in numbers.items()}
    except InputError:
        return None
    return _run(cells[0], {}, values, [line]) if cells and len(cells) <= len(columns) else None


def _run(
    test: str | None, params: Mapping[str, object], printed_values: Mapping[str, str], lines: Sequence[Line]
) -> ImportedRun | None:
    numbers = {name: parse_number(text, "point") for name, text in printed_values.items()}
    rate = numbers.get("rps")
    if not test or rate is None:
        return None
    metrics = {"ops_per_s": Metric(rate, "higher")}
    for column, statistic in (("avg", "mean"), ("p50", "50"), ("p95", "95"), ("p99", "99")):
        metrics |= latency(statistic, str(numbers.get(column) or ""))
    return program_run(f"redis-benchmark {test}", params, metrics, lines)
