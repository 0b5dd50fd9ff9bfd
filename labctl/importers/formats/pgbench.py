"""pgbench's output: one run or several, complete or shortened to a few lines."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from labctl.importers.log import Line, Log, find
from labctl.importers.records import UNKNOWN_HOST, ImportedRun, ImportOptions, ParsedFile
from labctl.importers.results import NUMBER, raw_output
from labctl.model.results import Metric, Run, Sample
from labctl.workloads.pgbench.output import Output, parse_abort, parse_output

_MODES = {"select only": "read", "simple update": "write", "update only": "write", "tpc-b": "rw"}
"""labctl's mode for each built-in script, by a part of the script's name."""

_TPS = rf"tps = ({NUMBER})(?: *\((?:including|excluding|without)|[`*]*$)"
_INCLUDING = rf"tps = ({NUMBER}) *\(including connections"
_EXCLUDING = rf"tps = ({NUMBER}) *\(excluding"
_VERSION = r"pgbench \(\d"
_PROGRESS = r"progress: \d+\.\d+ s, "
_SETTINGS = (
    "transaction type: ",
    r"scaling factor: \d",
    "query mode: ",
    r"number of clients: \d",
    "number of transactions actually processed: ",
)
_SUMMARY_LINE = re.compile(
    "|".join(_SETTINGS) + r"|partition method: |partitions: \d|number of (?:threads|transactions per client): \d"
    r"|maximum number of tries: |duration: \d+ s$|number of failed transactions: |latency (?:average|stddev)(?::| =) "
    r"|rate limit schedule lag: |(?:initial|average) connection time = "
)
LANDMARKS = (_VERSION, _PROGRESS, *_SETTINGS, _TPS, "pgbench: (?:error|fatal): ", "starting vacuum")


def read(log: Log, options: ImportOptions) -> ParsedFile:
    """Return a run for each summary, and a warning for each run that has none. An aborted run is marked as failed."""
    parsed = ParsedFile([])
    for stream in log.streams:
        for lines in _split_runs(stream):
            output = parse_output(_text_to_parse(lines))
            aborted = output.transactions == 0 or any(parse_abort(line.text) for line in lines)
            if output.tps is not None or (output.script and aborted):
                parsed.runs.append(_imported_run(output, lines, options))
            elif first := next((line for line in lines if re.match("|".join(LANDMARKS), line.text)), None):
                parsed.warnings.append(
                    f"{log.where(first)}: this pgbench run has no summary. Either it was interrupted, or only stderr "
                    "was saved. Save both streams with `pgbench ... >FILE 2>&1`"
                )
        parsed.warnings.extend(
            f"{log.where(line)}: this `tps =` is not as pgbench prints it, and was not read"
            for line in stream
            if re.search(r"(?<!of total, )(?<![\w(])tps ?= ?\d", line.text) and not re.match(_TPS, line.text)
        )
    return parsed


def _split_runs(lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
    """Yield the lines of each run.

    Progress lines (stderr) come before the summary (stdout), unless the two streams were saved apart and then joined.
    """
    is_progress = [
        bool(re.match(_PROGRESS, line.text))
        for line in lines
        if re.match(f"{_PROGRESS}|{_TPS}|{_SETTINGS[0]}", line.text)
    ]
    stdout_first = bool(is_progress) and not is_progress[0] and is_progress[-1]
    start = 0
    seen: set[str] = set()
    for index, line in enumerate(lines):
        label = _label(line.text, seen)
        if label and _starts_run(label, seen, stdout_first):
            yield lines[start:index]
            start, seen = index, set()
        if label:
            seen.add(label)
    yield lines[start:]


def _label(text: str, seen: set[str]) -> str | None:
    """Return what kind of line this is, if it is one that tells where a run starts."""
    if re.match(_TPS, text):
        return "tps including" if re.match(_INCLUDING, text) else "tps excluding" if "(excl" in text else "tps"
    if re.match(_VERSION, text):
        return "version"
    if re.match(f"{_PROGRESS}|starting vacuum", text) or (parse_abort(text) or "").startswith("client"):
        return "stderr"
    if text.startswith("SQL script "):
        return "scripts"
    # Each script repeats some lines, after a dash that may have been taken for a prefix.
    if "scripts" in seen and text.startswith(("latency ", "number of failed")):
        return None
    match = _SUMMARY_LINE.match(text)
    return match[0].rstrip("0123456789 s") if match else None


def _starts_run(label: str, seen: set[str], stdout_first: bool) -> bool:
    has_result = any(earlier.startswith("tps") for earlier in seen)
    has_summary = bool(seen - {"version", "stderr"})
    if label == "scripts":
        return False
    if label == "stderr":
        return has_summary and not stdout_first
    if label == "tps excluding":  # Before version 14, this follows the line that includes the connections.
        return bool(seen & {"tps", "tps excluding"})
    return has_result or label in seen or (has_summary and label in ("version", "transaction type:"))


def _text_to_parse(lines: Sequence[Line]) -> str:
    """Return a run's text with one `tps` line in the usual form, whichever of them was kept."""
    tps = find(lines, _EXCLUDING) or find(lines, _TPS)
    texts = [line.text for line in lines if not line.text.startswith("tps = ")]
    return "\n".join([*texts, f"tps = {tps} (without initial connection time)"] if tps else texts)


def _imported_run(output: Output, lines: Sequence[Line], options: ImportOptions) -> ImportedRun:
    case_params = _case_params(output, lines)
    case = " ".join(["pgbench", *(f"{key}={value}" for key, value in sorted(case_params.items()) if value)])
    params = {**case_params, "protocol": output.protocol, "threads": output.threads, "duration": output.duration_s}
    warnings = _warnings(output)
    if find(lines, _INCLUDING) and not find(lines, _EXCLUDING):
        warnings += ("tps includes the time to connect, since the line that excludes it is missing",)
    run = Run(
        host=UNKNOWN_HOST,
        case=options.case or case,
        profile="",
        round=None,
        status="failed" if output.problem else "ok",
        metrics={} if output.problem else _metrics(output),
        headline="latency_mean_us" if output.rate_limited and output.latency_us else "tps",
        warnings=warnings,
        error=output.problem,
        kind="pgbench",
        params={key: value for key, value in params.items() if value},
        identity={"pgbench version": output.version} if output.version else {},
    )
    samples = tuple(Sample(line.elapsed_s, False, line.tps, line.latency_us) for line in output.progress)
    return ImportedRun(run, samples=samples, output=raw_output(lines))


def _case_params(output: Output, lines: Sequence[Line]) -> dict[str, Any]:
    """Return the parameters that tell cases apart. One that is unknown or has its default is None."""
    script = output.script or ""
    mode = _mode(script)
    partitions = find(lines, r"partitions: (\d{1,9})")
    reconnects = find(lines, r"(tps = \S+ \(including reconnection|average connection time)")
    return {
        "clients": output.clients,
        "mode": mode,
        "scale": output.scale,
        "script": None if mode else (script in ("", "multiple scripts") and _mix(lines)) or script,
        "protocol": None if output.protocol == "simple" else output.protocol,
        "rate": "fixed" if output.rate_limited else None,
        "connect": "each" if reconnects else None,
        "partitions": partitions and int(partitions),
        "partition_method": find(lines, r"partition method: (\w+)"),
    }


def _mode(script: str) -> str | None:
    return next((mode for name, mode in _MODES.items() if name in script.lower()), None)


def _mix(lines: Sequence[Line]) -> str:
    """Return several scripts with their weights in lowest terms, such as `read@9+write@1`."""
    scripts: list[tuple[str, int]] = []
    for line in lines:
        if match := re.match(r"SQL script \d+: (.+)", line.text):
            scripts.append((_mode(match[1]) or match[1], 1))
        elif scripts and (match := re.match(r"(?:- )?weight(?::| =) (\d{1,18})", line.text)):
            scripts[-1] = scripts[-1][0], int(match[1])
    if len(scripts) < 2:
        return ""
    divisor = math.gcd(*(weight for _, weight in scripts)) or 1
    return "+".join(f"{name}@{weight // divisor}" for name, weight in sorted(scripts))


def _metrics(output: Output) -> dict[str, Metric]:
    metrics = {}
    if output.tps is not None:
        metrics["tps"] = Metric(output.tps, "higher")
    if output.latency_us:
        metrics["latency_mean_us"] = Metric(output.latency_us, "lower")
    if output.failed is not None:
        metrics["failed_transactions"] = Metric(output.failed, "lower")
    return metrics


def _warnings(output: Output) -> tuple[str, ...]:
    warnings = []
    if output.failed:
        warnings.append(f"{output.failed:,} transactions failed, and are not in the results")
    if output.skipped:
        warnings.append(f"{output.skipped:,} transactions were skipped, and are not in the results")
    return tuple(warnings)
