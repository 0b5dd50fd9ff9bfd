"""Reading metrics and live samples from the lines that a command prints."""

import math
import re
from dataclasses import dataclass
from statistics import fmean

from labctl.errors import RunFailed
from labctl.model.results import Metric, Sample
from labctl.text import pluralise
from labctl.workloads.command.params import CommandParams, MetricPattern
from labctl.workloads.command.searching import LineSearcher, SearchTooSlow

_NUMBER = re.compile(r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_MIN_SAMPLE_S = 0.5
_MOST_SKIPPED_LINES = 10
_SLOW_PATTERN_ADVICE = "start each pattern with fixed text or `^`, and put no repeat inside another"
_SAMPLE = "`sample`"
"""What messages call the pattern of the samples. No metric can have this name."""


def parse_number(text: str | None, pattern_name: str) -> float:
    """Return the number that a pattern captured. Raise RunFailed if it is not a finite number.

    A comma is accepted only between thousands, so that `1,5` is never read as 15.
    """
    text = (text or "").strip()
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", ""))):
        return value
    raise RunFailed(f"the pattern of {pattern_name} captured {text[:60]!r}, which is not a number; narrow its group")


@dataclass
class _Series:
    """A summary of any number of values, in constant memory."""

    count: int = 0
    first: float = 0
    last: float = 0
    total: float = 0
    lowest: float = math.inf
    highest: float = -math.inf

    def add(self, value: float) -> None:
        if not self.count:
            self.first = value
        self.count += 1
        self.last = value
        self.total += value
        self.lowest = min(self.lowest, value)
        self.highest = max(self.highest, value)

    @property
    def mean(self) -> float:
        return self.total / self.count

    def take(self, which: str) -> float:
        """Return the value that a metric's `take` names."""
        return {
            "first": self.first,
            "last": self.last,
            "mean": self.mean,
            "sum": self.total,
            "min": self.lowest,
            "max": self.highest,
        }[which]


class OutputReader:
    """Matches a command's lines against the recipe's patterns.

    Lines that arrive during the warm-up give samples, but count towards no metric.
    """

    def __init__(self, params: CommandParams) -> None:
        self._metrics = [(metric, _Series()) for metric in params.metrics]
        self._sample_pattern = params.sample
        patterns = [*(metric.pattern for metric in params.metrics), params.sample]
        self._searcher = LineSearcher([re.compile(pattern) for pattern in patterns if pattern])
        self._skipped_lines = 0
        self._rates = _Series()
        self._pending: list[dict[str, float]] = []
        """The groups of each line that has matched `sample` since the last sample."""
        self._sampled_at_s = 0.0
        self._matched_in_warmup: set[str] = set()

    @property
    def rate(self) -> float | None:
        """The mean rate of the samples after the warm-up, if it is above 0."""
        return self._rates.mean if self._rates.count and self._rates.mean > 0 else None

    @property
    def sampled_in_warmup(self) -> bool:
        """Whether any line matched `sample` during the warm-up."""
        return _SAMPLE in self._matched_in_warmup

    def read(self, line: str, elapsed_s: float, *, warmup: bool) -> Sample | None:
        """Match one line, and return a sample if one is due. Lines that come in quick succession are averaged."""
        for index, match in self._matches(line):
            if index == len(self._metrics):
                self._add_sample_line(match, warmup)
                continue
            metric, series = self._metrics[index]
            if warmup:
                self._matched_in_warmup.add(metric.name)
            else:
                series.add(parse_number(match[1], metric.name) * metric.factor)
        if elapsed_s - self._sampled_at_s < _MIN_SAMPLE_S:
            return None
        return self.flush(elapsed_s, warmup=warmup)

    def flush(self, elapsed_s: float, *, warmup: bool) -> Sample | None:
        """Return the mean of the lines since the last sample as one sample, or None if there are none."""
        lines, self._pending = self._pending, []
        if not lines:
            return None
        self._sampled_at_s = elapsed_s
        rate = fmean(line["rate"] for line in lines)
        return Sample(elapsed_s, warmup, rate, _mean_us(lines, "latency"), _mean_us(lines, "p99"))

    def metrics(self) -> dict[str, Metric]:
        """Return the metrics. Raise RunFailed if a pattern matched nothing after the warm-up."""
        metrics = {metric.name: self._metric(metric, series) for metric, series in self._metrics}
        if self._sample_pattern and not self._rates.count:
            raise self._no_match_error(_SAMPLE, self._sample_pattern)
        return metrics

    def warnings(self) -> list[str]:
        """Return a warning if any line was skipped."""
        if not self._skipped_lines:
            return []
        return [
            f"skipped output: the patterns took too long on {pluralise(self._skipped_lines, 'line')}; "
            f"{_SLOW_PATTERN_ADVICE}"
        ]

    def _matches(self, line: str) -> list[tuple[int, re.Match[str]]]:
        try:
            return self._searcher.matches(line)
        except SearchTooSlow:
            self._skipped_lines += 1
            if self._skipped_lines == _MOST_SKIPPED_LINES:
                raise RunFailed(self.warnings()[0]) from None
            return []

    def _add_sample_line(self, match: re.Match[str], warmup: bool) -> None:
        # Only `rate` is required. Another group may be in a part of the pattern that did not match.
        groups = {name: text for name, text in match.groupdict().items() if text is not None or name == "rate"}
        values = {name: parse_number(text, _SAMPLE) for name, text in groups.items()}
        self._pending.append(values)
        if warmup:
            self._matched_in_warmup.add(_SAMPLE)
        else:
            self._rates.add(values["rate"])

    def _metric(self, metric: MetricPattern, series: _Series) -> Metric:
        if not series.count:
            raise self._no_match_error(metric.name, metric.pattern)
        value = series.take(metric.take)
        if not math.isfinite(value):
            raise RunFailed(f"{metric.name} came to {value}; check its pattern and its `factor`")
        return Metric(value, metric.better)

    def _no_match_error(self, name: str, pattern: str) -> RunFailed:
        if name in self._matched_in_warmup:
            return RunFailed(f"the pattern of {name} matched only during the warm-up; shorten `warmup`")
        message = f"the pattern of {name}, '{pattern}', matched no line of the command's output"
        return RunFailed("; ".join([message, *self.warnings()]))


def _mean_us(lines: list[dict[str, float]], name: str) -> float | None:
    """Return the mean of the groups `NAME_us` and `NAME_ms` in microseconds, or None if no line has either."""
    factors = {f"{name}_us": 1, f"{name}_ms": 1000}
    values = [line[group] * factor for line in lines for group, factor in factors.items() if group in line]
    return fmean(values) if values else None
