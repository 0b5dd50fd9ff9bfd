"""hyperfine's results. Its JSON has a run for each time; its text, CSV and Markdown have only each command's mean."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from labctl.errors import InputError
from labctl.importers.log import Line, Log, find, split_runs
from labctl.importers.metrics import convert_time, time_unit
from labctl.importers.numbers import NumberCell, read_number
from labctl.importers.records import ImportedRun, ImportOptions, ParsedFile
from labctl.importers.results import NUMBER, program_run
from labctl.model.results import Metric
from labctl.text import escape_surrogates

_COMMAND = r"Benchmark #?\d+: (.+)"
_TIME = r"Time \((?:mean|abs) [^)]*\): +(.*)"
_CSV_HEADER = "command,mean,stddev,median,"
_MARKDOWN_HEADER = r"\| *Command *\| *Mean \[(\w+)\]"
_JSON_START = re.compile(r'\{\s*"results"\s*:\s*\[\s*\{\s*"(?:command|mean|times|exit_codes)"')
LANDMARKS = (_COMMAND, _TIME, _CSV_HEADER, _MARKDOWN_HEADER, r'(?:\{\s*)?"results": ?\[')

_FAILED = "the command failed, and hyperfine was told to ignore that"


def read(log: Log, options: ImportOptions) -> ParsedFile:
    """Return the runs of each command, which is their case."""
    parsed = ParsedFile([])
    for stream in log.streams:
        timed = list(_json_runs(stream, log))
        parsed.runs.extend(timed)
        # A log may show the text and then the export, of the same runs.
        known = {imported.run.case for imported in timed}
        for line, run in (*_text_means(stream), *_table_means(stream)):
            if not run:
                parsed.warnings.append(f"{log.where(line)}: this hyperfine benchmark has no time, and was not read")
            elif run.run.case in known:
                parsed.warnings.append(f"{log.where(line)}: this mean was not read, since the JSON has its runs")
            else:
                parsed.runs.append(run)
    return parsed


def _json_runs(stream: Sequence[Line], log: Log) -> Iterator[ImportedRun]:
    text = "\n".join(line.text for line in stream)
    for start in _JSON_START.finditer(text):
        where = log.where(stream[text.count("\n", 0, start.start())])
        try:
            document, _ = json.JSONDecoder().raw_decode(text, start.start())
            for result in document["results"]:
                yield from _result_runs(result, where)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{where}: hyperfine's JSON is cut short or was changed; export it again") from error


def _result_runs(result: dict[str, Any], where: str) -> Iterator[ImportedRun]:
    times = result.get("times") or [result["mean"]]
    exit_codes = result.get("exit_codes") or []
    for index, time in enumerate(times):
        failed = index < len(exit_codes) and exit_codes[index] != 0
        yield _run(result["command"], read_number(NumberCell(where, str(time)), "point"), failed=failed)


def _text_means(stream: Sequence[Line]) -> Iterator[tuple[Line, ImportedRun | None]]:
    if not find(stream, _TIME):
        return
    for lines in split_runs(stream, (_COMMAND, _TIME)):
        mean = re.match(rf"({NUMBER}) (\w+)", find(lines, _TIME) or "")
        if mean and (unit := time_unit(mean[2])):
            failed = bool(find(lines, "(Warning: Ignoring non-zero exit code)"))
            seconds = convert_time(float(mean[1]), unit, "s")
            yield lines[0], _run(find(lines, _COMMAND) or "hyperfine", seconds, lines, failed=failed)
        else:
            yield lines[0], None


def _table_means(stream: Sequence[Line]) -> Iterator[tuple[Line, ImportedRun | None]]:
    in_csv, unit = False, None
    for line in stream:
        if header := re.match(_MARKDOWN_HEADER, line.text):
            unit = time_unit(header[1])
        elif unit and (row := re.match(rf"\| *`(.+)` *\| *({NUMBER})[ |]", line.text)):
            yield line, _run(row[1].replace("\\|", "|"), convert_time(float(row[2]), unit, "s"), [line])
        elif in_csv and re.match(rf'(?:".*"|[^,]+),{NUMBER},', line.text):
            command, mean, *_ = next(csv.reader([line.text]))
            yield line, _run(command, float(mean), [line]) if re.fullmatch(NUMBER, mean) else None
        elif line.text:
            in_csv = line.text.startswith(_CSV_HEADER)


def _run(command: str, seconds: float, lines: Sequence[Line] = (), *, failed: bool = False) -> ImportedRun:
    metrics = {"elapsed_s": Metric(seconds, "lower")}
    case = escape_surrogates(command.strip()) or "hyperfine"
    return program_run(case, {}, metrics, lines, warnings=[_FAILED] if failed else [])
