"""Percentiles from pgbench's sampled log, which is boiled down on the host."""

import itertools
from bisect import bisect_left

# A line is `client transaction latency_us script epoch_s epoch_us ...`, and each thread has a file. The earliest
# start in any of them stands for the start of the load. Prints `latency count`, to three significant digits.
REDUCE = r"""
($from, $to) = @ARGV;
opendir D, "." or die "$!\n"; @files = grep /^pgbench_log\./, readdir D;
$line = qr/^\d+ \d+ (\d+) \d+ (\d+) (\d+)\s/;
for $file (@files) {
  open F, "<", $file or die "$file: $!\n";
  while (<F>) { /$line/ or next; $began = $2 + ($3 - $1) / 1e6; $start = $began if !$start || $began < $start; last }
}
for $file (@files) {
  open F, "<", $file or die "$file: $!\n";
  while (<F>) {
    /$line/ or next; $at = $2 + $3 / 1e6 - $start;
    $n{0 + sprintf "%.3g", $1}++ if $at > $from && $at <= $to;
  }
}
print "$_ $n{$_}\n" for keys %n;
"""

_SAMPLES_PER_S = 2000
_MOST_SAMPLES = 1_000_000


def sampling_for(expected_tps: float, seconds: float) -> float:
    """The share to log. A full log costs pgbench a tenth more CPU, and gigabytes an hour."""
    return min(1.0, float(f"{min(_SAMPLES_PER_S, _MOST_SAMPLES / seconds) / expected_tps:.2g}"))


class Latencies:
    def __init__(self, reduced: str) -> None:
        rows = sorted((float(value), int(count)) for value, count in map(str.split, reduced.splitlines()))
        self._values = [value for value, _ in rows]
        self._ranks = list(itertools.accumulate(count for _, count in rows))

    @property
    def count(self) -> int:
        return self._ranks[-1] if self._ranks else 0

    def percentile(self, percent: float) -> float:
        """By nearest rank."""
        return self._values[bisect_left(self._ranks, self.count * percent / 100)]
