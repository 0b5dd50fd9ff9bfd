"""The lists of import formats. A table takes up a whole file, while one log may hold the output of many programs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from labctl.errors import InputError
from labctl.importers.formats import (
    asbench,
    awr,
    csv_table,
    hyperfine,
    json_table,
    memtier,
    pgbench,
    phoronix,
    redis_benchmark,
    sysbench,
    wide_table,
)
from labctl.importers.log import Log, read_log, table_without_prefixes
from labctl.importers.records import ImportedRun, ImportOptions, ParsedFile


class Table(Protocol):
    """A module that reads one kind of table."""

    def detect(self, text: str) -> bool:
        """Return True if the text is in this format."""

    def read(self, text: str, source: str, options: ImportOptions) -> ParsedFile:
        """Return the runs in the text, or raise InputError. `source` names the file in messages."""


class Program(Protocol):
    """A module that reads one program's output."""

    @property
    def LANDMARKS(self) -> Sequence[str]:
        """Regular expressions for the start of lines that only this program prints."""

    def read(self, log: Log, options: ImportOptions) -> ParsedFile:
        """Return the program's runs, if any, and a warning that names the line of each that can't be read."""


TABLES: list[Table] = [json_table, csv_table, phoronix]
"""The first that detects a file reads it. They come before the programs, because a cell may quote one's output."""
PROGRAMS: list[Program] = [pgbench, sysbench, redis_benchmark, memtier, asbench, hyperfine, awr]
"""Each of them reads every log."""

_LANDMARKS = [landmark for program in PROGRAMS for landmark in program.LANDMARKS]
_OTHER_RESULT = re.compile(
    r"Requests(?:/sec| per second): +\d|\[OVERALL\], Throughput|\w: IOPS=\d[\d.k]*, BW=|achieved \d+ NOPM"
    r"|Average number of seconds to run all queries|bits/sec .*receiver$"
)
"""The results of wrk, ab, YCSB, fio, HammerDB, mysqlslap and iperf3, which are not read."""


def parse_file(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Read a file's text in the formats that its content shows. Raise InputError if it is in none."""
    table_text = table_without_prefixes(text, lambda rest: any(table.detect(rest) for table in (*TABLES, wide_table)))
    for table in TABLES:
        if table.detect(table_text):
            parsed = table.read(table_text, source, options)
            above = "" if table is not csv_table else csv_table.text_above_header(table_text)
            parsed.warnings.extend(_unread_output(read_log(above, source, _LANDMARKS)))
            return parsed
    log = read_log(text, source, _LANDMARKS)
    parsed = _read_programs(log, options)
    if parsed.runs:
        known = {line.number for line in log.lines if line.has_landmark or line.origin}
        parsed.warnings.extend(
            f"{source}, line {numbers[0]}: this table was not read; give it a file of its own"
            for numbers in wide_table.table_lines(table_text)
            if known.isdisjoint(numbers)
        )
        return parsed
    if wide_table.detect(table_text):
        table_runs = wide_table.read(table_text, source, options)
        return replace(table_runs, warnings=table_runs.warnings + parsed.warnings)
    if parsed.warnings:
        raise InputError(parsed.warnings[0])
    json_table.check_not_an_object(text, source)
    csv_table.check_partial_header(text, source)
    problem = "not in a known format" if text.strip() else "empty"
    raise InputError(
        f"{source}: {problem}; labctl reads tables with the columns profile, metric and value or with a column for "
        "each profile, metric or run, its own exports, AWR reports, and the output of pgbench, sysbench, "
        "redis-benchmark, memtier_benchmark, asbench, hyperfine and the Phoronix Test Suite"
    )


def _read_programs(log: Log, options: ImportOptions) -> ParsedFile:
    runs: list[ImportedRun] = []
    warnings: list[str] = []
    for program in PROGRAMS:
        parsed = program.read(log, options)
        runs += parsed.runs
        warnings += parsed.warnings
    if runs and all(imported.run.status == "failed" for imported in runs):
        raise InputError(f"{log.source}: {runs[0].run.kind}'s results can't be trusted: {runs[0].run.error}")
    warnings += [
        f"{log.where(line)}: this result is from a program whose output labctl can't read; put it in a table"
        for line in log.lines
        if _OTHER_RESULT.search(line.text)
    ]
    origins = list(dict.fromkeys(line.origin for line in log.lines if line.origin and line.has_landmark))
    if len(origins) > 1 and len(runs) > 1:
        warnings.append(
            f"{log.source}: lines marked {origins[0]!r} and {origins[1]!r} were read as one host and profile. "
            "If they differ, give each a file of its own."
        )
    return ParsedFile(_with_host_and_case(runs, options), warnings)


def _with_host_and_case(runs: Sequence[ImportedRun], options: ImportOptions) -> list[ImportedRun]:
    """Apply `--host` and `--case`. Where that would pool different tests, `--case` goes in front of their names."""
    has_one_case = len({imported.run.case for imported in runs}) == 1

    def case(own: str) -> str:
        if options.case is None or own == options.case:
            return own
        return options.case if has_one_case else f"{options.case} {own}"

    return [
        replace(
            imported, run=replace(imported.run, host=options.host or imported.run.host, case=case(imported.run.case))
        )
        for imported in runs
    ]


def _unread_output(log: Log) -> list[str]:
    """Return a warning if a part of a file that is not read as a log has a program's output."""
    first = next((line for line in log.lines if line.has_landmark), None)
    return [f"{log.where(first)}: this output was not read; give it a file without a table"] if first else []
