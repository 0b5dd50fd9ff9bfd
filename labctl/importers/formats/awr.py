"""Oracle's AWR and Statspack reports, as text or HTML: of one instance, of a cluster, or comparing two periods."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from labctl.errors import InputError
from labctl.importers.log import Log
from labctl.importers.numbers import NumberCell, decimal_sign, read_number
from labctl.importers.records import UNKNOWN_HOST, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Better, Metric, Run

_HEADLINE = "logical_reads_per_s"
_METRICS: dict[str, Better] = {_HEADLINE: "higher", "physical_reads_per_s": "lower", "executes_per_s": "higher"}

_TITLE = re.compile(r"(?i)[#*\s]*(?:load profile|workload comparison)\b")
_CLUSTER_TITLE = "System Statistics - Per Second"
# The label of a row, in a group with the name of its value, and then the columns.
_ROW = re.compile(
    r"(?i)\s*(?:"
    r"(?P<logical_reads_per_s>logical reads?(?: \(blocks\))?)|"
    r"(?P<physical_reads_per_s>physical reads?(?: \(blocks\))?)|"
    r"(?P<executes_per_s>executes(?: \(sql\))?)|"
    r"(?P<db_time>db time(?: ?\(s\))?)"
    r")\s*:\s*(\S.*)"
)
_ONLY_IN_LOAD_PROFILE = r"(?i:(?:(?:logical|physical) read \(blocks\)|executes \(sql\)|db time ?\(s\)):)"
LANDMARKS = (_ONLY_IN_LOAD_PROFILE, r"(?i:(?<!total )logical reads:)", _CLUSTER_TITLE)

_MAX_PROFILE_LINES = 60
"""How far below its title a Load Profile can reach. Later parts of a report repeat some of its labels."""
_COMPARISON_COLUMNS = 6
"""Both periods and their difference, for each second and for each transaction."""

_Line = tuple[str, str]
"""A line's position, for messages, and its text."""


@dataclass
class _RunCells:
    """The values for each second of one run, or of the two runs that a report compares."""

    cells: dict[str, list[NumberCell]] = field(default_factory=dict)
    """By the names of the groups in `_ROW`, with one cell for each period."""
    case: str = "awr"


def read(log: Log, options: ImportOptions) -> ParsedFile:
    """Return a run for each Load Profile, for each period that is compared, and for each cluster."""
    if not any("logical" in line.text.lower() for line in log.lines):
        return ParsedFile([])
    lines = _text_lines(log)
    found = [run_cells for rows in _load_profiles(lines) for run_cells in _group_rows(rows)]
    if any(_HEADLINE not in run_cells.cells for run_cells in found):
        raise InputError(f"{log.source}: a Load Profile lacks its row of logical reads; copy the whole block")
    warnings = []
    for index, (where, text) in enumerate(lines):
        if text.strip().startswith(_CLUSTER_TITLE):
            if cluster := _cluster(lines[index + 1 : index + 2 * _MAX_PROFILE_LINES]):
                found.append(cluster)
            else:
                warnings.append(f"{where}: this table was not read; it needs its header and the whole row Sum")
    # Oracle prints every value with a decimal place, which shows the decimal sign.
    all_cells = (cell for run_cells in found for cells in run_cells.cells.values() for cell in cells)
    decimal = options.decimal or decimal_sign(all_cells, point_is_usual=False)
    runs: list[ImportedRun] = []
    for run_cells in found:
        values = {name: [read_number(cell, decimal) for cell in cells] for name, cells in run_cells.cells.items()}
        runs += _runs(values, run_cells.case, options)
    return ParsedFile(runs, warnings)


def _runs(values: Mapping[str, Sequence[float]], case: str, options: ImportOptions) -> Iterator[ImportedRun]:
    """Yield the run of each period. The first period names the case of both."""
    params = {}
    if "db_time" in values:
        # Each session that never waits adds one second of DB time every second.
        sessions = max(1, round(values["db_time"][0]))
        case, params = f"{case} sessions={sessions}", {"sessions": sessions}
    periods = len(values[_HEADLINE])
    for period in range(periods):
        metrics = {
            name: Metric(values[name][period], better)
            for name, better in _METRICS.items()
            if len(values.get(name, ())) == periods
        }
        run = Run(UNKNOWN_HOST, options.case or case, "", None, metrics=metrics, headline=_HEADLINE, params=params)
        yield ImportedRun(run, period=("1st", "2nd")[period] if periods > 1 else "")


def _load_profiles(lines: Sequence[_Line]) -> list[list[tuple[str, list[NumberCell]]]]:
    """Return the rows under each title, as the name of a value and its cell in each period."""
    load_profiles: list[list[tuple[str, list[NumberCell]]]] = [[]]
    end, compares = 0, False
    for index, (where, text) in enumerate(lines):
        if _TITLE.match(text):
            load_profiles.append([])
            end, compares = index + _MAX_PROFILE_LINES, False
        compares = compares or "1st per sec" in text.lower()
        row = _ROW.match(text[:500])
        if not row or not (index < end or re.match(_ONLY_IN_LOAD_PROFILE, text.strip())):
            continue
        name = next(name for name, label in row.groupdict().items() if label)
        cells = row.groups()[-1].split()
        has_periods = len(cells) > 1 and (
            compares or (len(cells) == _COMPARISON_COLUMNS and all(cell[-1].isdigit() for cell in cells))
        )
        # The head of a report has `DB Time:` too, as a total in minutes.
        if name == "db_time" and "(" not in row[name] and (not has_periods or "(mins)" in text):
            continue
        load_profiles[-1].append((name, [NumberCell(where, cell) for cell in cells[: 2 if has_periods else 1]]))
        if name == _HEADLINE and index < end:
            end = max(end, index + _MAX_PROFILE_LINES // 4)
    return load_profiles


def _group_rows(rows: Sequence[tuple[str, list[NumberCell]]]) -> list[_RunCells]:
    """Split the rows under one title into runs. They may stand run by run, or label by label."""
    by_name = defaultdict(list)
    for name, cells in rows:
        by_name[name].append(cells)
    if len({len(column) for column in by_name.values()}) == 1:
        return [_RunCells(dict(zip(by_name, run, strict=True))) for run in zip(*by_name.values(), strict=True)]
    runs: list[_RunCells] = []
    for name, cells in rows:
        if not runs or name in runs[-1].cells:
            runs.append(_RunCells())
        runs[-1].cells[name] = cells
    return runs


def _cluster(lines: Sequence[_Line]) -> _RunCells | None:
    """Return the row Sum of the table that starts in these lines. A cluster of one instance has only that one's."""
    columns: list[str] = []
    rows = []
    for where, text in lines:
        words = text.split()
        if text.strip().startswith("System Statistics"):
            break
        if not columns:
            columns = [word for word in words if word.endswith("/s")] if "Reads/s" in words else []
        elif words and (words[0] == "Sum" or words[0].isdigit()):
            rows.append([NumberCell(where, word) for word in words])
            if words[0] == "Sum":
                rows = rows[-1:]
                break
    if len(rows) != 1 or len(rows[0]) != len(columns) + 1 or columns[:2] != ["Reads/s", "Reads/s"]:
        return None
    cells = {_HEADLINE: [rows[0][1]], "physical_reads_per_s": [rows[0][2]]}
    if "Execs/s" in columns:
        cells["executes_per_s"] = [rows[0][columns.index("Execs/s") + 1]]
    return _RunCells(cells, "awr cluster")


def _text_lines(log: Log) -> list[_Line]:
    """Return the report's lines. In HTML, each table row, paragraph and heading is one."""
    if not any(re.search(r"(?i)<(html|table)\b", line.raw) for line in log.lines):
        return [(log.where(line), line.text.replace("|", " ")) for line in log.lines]
    markup = "\n".join(line.raw if "<" in line.raw else line.text for line in log.lines)
    markup = re.sub(r"(?is)<table\b.*?(?:</table>|\Z)", lambda table: table[0].replace("\n", " ") + "\n", markup)
    markup = re.sub(r'(?i)<a\b[^<>]*\bhref="?#[^<>]*>[^<>]*', " ", markup)  # the table of contents
    markup = re.sub(r"(?i)<(?:tr|p|h\d)\b[^<>]*>", "\n", markup)
    text = html.unescape(re.sub(r"<[^<>]*>", " ", markup))
    return [(log.source, " ".join(line.split())) for line in text.split("\n") if line.strip()]
