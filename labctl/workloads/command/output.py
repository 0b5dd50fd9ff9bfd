"""Metrics and live samples from the lines that a command prints."""

import math
import re
from dataclasses import dataclass
from statistics import fmean

from labctl.errors import RunFailed
from labctl.model.results import Metric, Sample
from labctl.workloads.command.params import CommandParams, MetricPattern

_NUMBER = re.compile(r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_SHORTEST_SAMPLE_S = 0.5


def parse_number(text: str | None, what: str) -> float:
    """Commas pass only between thousands, so that `1,5` is never read as 15."""
    text = (text or "").strip()
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", ""))):
        return value
    raise RunFailed(f"the pattern of {what} caught {text[:60]!r}, which is not a number; narrow its group")


@dataclass
class _Series:
    """What is needed of any number of values, in constant memory."""

    count: int = 0
    first: float = 0
    last: float = 0
    sum: float = 0
    min: float = math.inf
    max: float = -math.inf

    def add(self, value: float) -> None:
        self.first = self.first if self.count else value
        self.count, self.last, self.sum = self.count + 1, value, self.sum + value
        self.min, self.max = min(self.min, value), max(self.max, value)

    @property
    def mean(self) -> float:
        return self.sum / self.count


class OutputReader:
    """Lines that come during the warm-up give samples, but count towards no metric."""

    def __init__(self, params: CommandParams) -> None:
        self._metrics = [(metric, re.compile(metric.pattern), _Series()) for metric in params.metrics]
        self._sample = re.compile(params.sample) if params.sample else None
        self._rates = _Series()
        self._waiting: list[dict[str, float]] = []
        self._sampled_at = 0.0
        self._seen_in_warmup: set[str] = set()

    @property
    def rate(self) -> float | None:
        """The mean of the samples after the warm-up."""
        return self._rates.mean if self._rates.count and self._rates.mean > 0 else None

    @property
    def sampled_in_warmup(self) -> bool:
        return "`sample`" in self._seen_in_warmup

    def read(self, line: str, elapsed_s: float, *, warmup: bool) -> Sample | None:
        """A sample, if one is due. Those that come in quick succession are averaged."""
        for part in line.split("\r"):
            for metric, pattern, series in self._metrics:
                if match := pattern.search(part):
                    if warmup:
                        self._seen_in_warmup.add(metric.name)
                    else:
                        series.add(parse_number(match[1], metric.name) * metric.factor)
            if self._sample and (match := self._sample.search(part)):
                self._note(match, warmup)
        return self.flush(elapsed_s, warmup=warmup) if elapsed_s - self._sampled_at >= _SHORTEST_SAMPLE_S else None

    def flush(self, elapsed_s: float, *, warmup: bool) -> Sample | None:
        """The sample lines that have not been handed on yet, as one sample."""
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return None

        def microseconds(name: str) -> float | None:
            units = ((f"{name}_us", 1), (f"{name}_ms", 1000))
            values = [line[key] * factor for line in waiting for key, factor in units if key in line]
            return fmean(values) if values else None

        self._sampled_at = elapsed_s
        rate = fmean(line["rate"] for line in waiting)
        return Sample(elapsed_s, warmup, rate, microseconds("latency"), microseconds("p99"))

    def metrics(self) -> dict[str, Metric]:
        """Raises RunFailed if a pattern never matched."""
        found = {metric.name: self._metric(metric, series) for metric, _, series in self._metrics}
        if self._sample and not self._rates.count:
            raise self._unmatched("`sample`", self._sample.pattern)
        return found

    def _note(self, match: re.Match[str], warmup: bool) -> None:
        groups = {name: text for name, text in match.groupdict().items() if text is not None or name == "rate"}
        self._waiting.append({name: parse_number(text, "`sample`") for name, text in groups.items()})
        if warmup:
            self._seen_in_warmup.add("`sample`")
        else:
            self._rates.add(self._waiting[-1]["rate"])

    def _metric(self, metric: MetricPattern, series: _Series) -> Metric:
        if not series.count:
            raise self._unmatched(metric.name, metric.pattern)
        value: float = getattr(series, metric.take)
        if not math.isfinite(value):
            raise RunFailed(f"{metric.name} came to {value}; check its pattern and its `factor`")
        return Metric(value, metric.better)

    def _unmatched(self, name: str, pattern: str) -> RunFailed:
        if name in self._seen_in_warmup:
            return RunFailed(f"the pattern of {name} matched only during the warm-up; shorten `warmup`")
        return RunFailed(f"the pattern of {name}, '{pattern}', matched no line of the command's output")
