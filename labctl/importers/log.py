"""Programs' output as people paste and collect it, as lines without quoting, indentation or prefixes.

A prefix is whatever stands before a landmark, which is text that a known program prints at the start of a line. So no
list of logging systems is needed. The lines around a landmark lose a prefix of the same shape.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

_SEARCHED_LENGTH = 500
_TABLE_SEARCHED_LENGTH = 1 << 16
_SHAPES_REMEMBERED = 8

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_DAY = r"(?:\d{4}[-/]\d\d[-/]\d\d|(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} +\d\d?)"
_TIMESTAMP = rf"\[?(?:{_DAY}[T _])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[-+]\d\d:?\d\d| UTC)?\]?"
_MARGIN = re.compile(rf"[>\s]*(?:{_TIMESTAMP}\s+)?")
_TABLE_PREFIX = re.compile(
    rf"(?m)^ *(?:>+(?: |(?=[|\n]))|{_TIMESTAMP} |[\w.-]+[-_]\d+ +\| "
    r"|\S+ [\w.-]+\[\d+\]: |[\w./-]+\.[a-z]{2,4}:(?:\d+:)?)+"
)
"""A table has no landmarks, so its prefixes are listed: mail, timestamps, docker compose, system logs and grep."""
_NOT_THE_ORIGIN = re.compile(rf"{_TIMESTAMP}|(?i:\b(?:info|warn|warning|error|debug|stdout|stderr)\b)|:\d+:$|-\d+-$")

_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_LIST_ITEM = re.compile(rf"\s*(?:- )?({_JSON_STRING}),?|\s*- '(.*)'")
_OUTPUT_KEY = re.compile(rf'"(stdout|stderr|log|msg|message|MESSAGE)": ?({_JSON_STRING})')


@dataclass(frozen=True, slots=True)
class Line:
    """One line of a log."""

    number: int
    text: str
    """As the program printed it, without indentation."""
    raw: str
    """With its prefix and indentation."""
    origin: str
    """The service, host or file that the prefix names."""
    has_landmark: bool


@dataclass(frozen=True)
class Log:
    """A file that holds the output of any number of programs."""

    source: str
    """The file, for messages."""
    lines: list[Line]
    streams: list[list[Line]]
    """The same lines by origin, so that programs that wrote at the same time are apart."""

    def where(self, line: Line) -> str:
        """Return the file and line, for messages."""
        return f"{self.source}, line {line.number}"


def read_log(text: str, source: str, landmarks: Collection[str]) -> Log:
    """Split a text into lines. `landmarks` are regular expressions for the start of lines that programs print."""
    landmark = re.compile(r"(?<![\w(])(?:" + "|".join(landmarks) + ")")
    lines = list(_without_prefixes(list(_unwrapped(text)), landmark))
    # A label on a single line, such as `Before:`, names no origin.
    counts = Counter(line.origin for line in lines)
    streams: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        streams[line.origin if counts[line.origin] > 1 else ""].append(line)
    return Log(source, lines, list(streams.values()))


def table_without_prefixes(text: str, is_table: Callable[[str], bool]) -> str:
    """Remove the prefixes of a text's lines, if the first lines that have one are a table without it."""
    first_lines = text[:_TABLE_SEARCHED_LENGTH].split("\n")
    prefixed = [line[prefix.end() :] for line in first_lines if (prefix := _TABLE_PREFIX.match(line))]
    others = [line for line in first_lines if not _TABLE_PREFIX.match(line)]
    has_prefixes = is_table("\n".join(prefixed)) and not is_table("\n".join(others))
    return _TABLE_PREFIX.sub("", text) if has_prefixes else text


def split_runs(lines: Sequence[Line], order: Sequence[str], *, repeated: str = "") -> Iterator[list[Line]]:
    """Yield the lines of each run, from its first known line on, however few of them were kept.

    `order` has regular expressions for a run's lines as they are printed. A line that is out of that order starts a
    further run. `repeated` is the one of them that may match several lines of a run.
    """
    patterns = [re.compile(pattern) for pattern in order]
    run: list[Line] = []
    last = -1
    for line in lines:
        rank = next((rank for rank, pattern in enumerate(patterns) if pattern.match(line.text)), None)
        if rank is not None:
            if rank < last or (rank == last and order[rank] != repeated):
                yield run
                run = []
            last = rank
        if last >= 0:
            run.append(line)
    if run:
        yield run


def find(lines: Sequence[Line], pattern: str) -> str | None:
    """Return the first group of the first line that starts with the pattern, or None."""
    compiled = re.compile(pattern)
    return next((match[1] for line in lines if (match := compiled.match(line.text))), None)


def _unwrapped(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, out of any string that Ansible or a JSON log has put it in."""
    repeated_list = None
    in_repeated_list = False
    for number, line in enumerate(plain_text(text).split("\n"), 1):
        line = line.rstrip()
        if in_repeated_list or line.strip() == repeated_list:
            in_repeated_list = not line.lstrip().startswith("]")
            continue
        repeated_list = None
        if outputs := _OUTPUT_KEY.findall(line):
            # Ansible follows `stdout` with the same text as a list.
            repeated_list = f'"{outputs[-1][0]}_lines": ['
            line = "\n".join(_decode(string).rstrip() for _, string in outputs)
        elif item := _LIST_ITEM.fullmatch(line):
            line = _decode(item[1]) if item[1] else item[2]
        for part in line.splitlines() or [""]:
            yield number, part


def plain_text(text: str) -> str:
    """Remove colour codes, and replace no-break spaces by ordinary ones."""
    return _COLOUR.sub("", text).replace("\u00a0", " ")


def _decode(string: str) -> str:
    try:
        return plain_text(json.loads(string, strict=False))
    except ValueError:
        return string


def _without_prefixes(lines: Sequence[tuple[int, str]], landmark: re.Pattern[str]) -> Iterator[Line]:
    texts = [_without_margin(raw) for _, raw in lines]
    prefixes = [_prefix(text, landmark) for text in texts]
    coming = (prefix for prefix in prefixes if prefix is not None)
    next_prefix = next(coming, "")
    recent: list[re.Pattern[str]] = []
    for (number, raw), text, prefix in zip(lines, texts, prefixes, strict=True):
        if next_prefix and (shape := _shape(next_prefix)) not in recent:
            recent = [shape, *recent[:_SHAPES_REMEMBERED]]
        has_landmark = prefix is not None
        if prefix is None:
            prefix = max((match[0] for shape in recent if (match := shape.match(text))), key=len, default="")
        else:
            next_prefix = next(coming, "")
        yield Line(number, _without_margin(text[len(prefix) :]), raw, _origin(prefix), has_landmark)


def _without_margin(text: str) -> str:
    """Remove indentation, a mail's quotation marks and a timestamp."""
    margin = _MARGIN.match(text)
    return text[margin.end() if margin else 0 :].rstrip()


def _prefix(text: str, landmark: re.Pattern[str]) -> str | None:
    """Return what stands before a line's landmark, or None if it has none. HTML is left to its format."""
    match = landmark.search(text[:_SEARCHED_LENGTH])
    if not match or re.search(r"(?i)<t[dhr]\b", text):
        return None
    return text[: match.start()]


@lru_cache(maxsize=256)
def _shape(prefix: str) -> re.Pattern[str]:
    """Return a pattern for prefixes that differ from this one only in numbers, spacing and grep's `-` for `:`."""

    def generalise(token: str) -> str:
        if token.isdigit():
            return r"\d+"
        if token.isspace():
            return r"\s+"
        return "[-:]" if token in "-:" else re.escape(token)

    shape = "".join(map(generalise, re.findall(r"\d+|\s+|.", prefix.rstrip())))
    return re.compile(shape + (r"(?:\s+|$)" if prefix.rstrip()[-1].isalnum() else r"\s*"))


def _origin(prefix: str) -> str:
    """Return the names in a prefix, without times, line numbers and log levels."""
    words = re.findall(r"[\w./@=-]+", _NOT_THE_ORIGIN.sub(" ", prefix.strip()))
    return " ".join(word.strip("-") for word in words if re.search(r"[^\W\d]{2}|^[^\W\d]|\d\.\d+\.\d", word))
