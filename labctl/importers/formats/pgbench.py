"""pgbench's output: one run, or several one after another."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from labctl.errors import InputError
from labctl.importers.pasted import plain_text
from labctl.importers.records import UNKNOWN_HOST, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Metric, Run, Sample
from labctl.workloads.pgbench.output import Output, parse_abort, parse_output

_PGBENCH_LINE = re.compile(r"(?m)^[ \t]*(transaction type: |tps = \d|progress: \d|pgbench \(\d|pgbench: (error|fatal))")
_MODES = {"select only": "read", "simple update": "write", "update only": "write", "tpc-b": "rw"}
"""labctl's mode for each built-in script, by a part of the script's name."""

_SUMMARY = "transaction type: "
_PROGRESS = "progress: "
_FIRST_ON_STDOUT = ("pgbench (", _SUMMARY)
_FIRST_ON_STDERR = ("starting vacuum", _PROGRESS)


def detect(text: str) -> bool:
    """Return True if any line is one that pgbench prints."""
    return bool(_PGBENCH_LINE.search(plain_text(text)))


def read(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Return a run for each summary. An aborted run is marked as failed, and a file with no other run is refused."""
    runs = []
    for line_number, run_text in _split_runs(plain_text(text)):
        output = parse_output(run_text)
        aborted_with_summary = output.problem and output.script
        if output.tps is None and not aborted_with_summary:
            raise InputError(
                f"{source}, line {line_number}: this pgbench run has no summary. Either it was interrupted, or only "
                "stderr was saved. Save both streams with `pgbench ... >FILE 2>&1`, or remove the run"
            )
        samples = tuple(Sample(line.elapsed_s, False, line.tps, line.latency_us) for line in output.progress)
        runs.append(ImportedRun(_run(output, options), samples=samples, output=run_text))
    if all(imported.run.status == "failed" for imported in runs):
        raise InputError(f"{source}: pgbench's results can't be trusted: {runs[0].run.error}")
    return ParsedFile(runs)


def _split_runs(text: str) -> Iterator[tuple[int, str]]:
    """Yield the number of each run's first line, and its text.

    Progress lines (stderr) come before the summary (stdout), unless the two streams were saved apart and then joined.
    """
    lines = _unindent([line.rstrip() for line in text.split("\n")])
    landmarks = [line for line in lines if line.startswith((_SUMMARY, _PROGRESS))]
    stdout_first = bool(landmarks) and landmarks[0].startswith(_SUMMARY) and landmarks[-1].startswith(_PROGRESS)
    start, seen_summary = 0, False
    for index, line in enumerate(lines):
        if seen_summary and (line.startswith(_FIRST_ON_STDOUT) or (not stdout_first and _can_begin_stderr(line))):
            yield start + 1, "\n".join(lines[start:index])
            start, seen_summary = index, False
        if line.startswith(_SUMMARY):
            seen_summary = True
    yield start + 1, "\n".join(lines[start:])


def _can_begin_stderr(line: str) -> bool:
    return line.startswith(_FIRST_ON_STDERR) or (parse_abort(line) or "").startswith("client")


def _unindent(lines: Sequence[str]) -> list[str]:
    """Remove the indent that pgbench's lines share, as in output that was quoted in a post."""
    indent = min((len(line) - len(line.lstrip()) for line in lines if _PGBENCH_LINE.match(line)), default=0)
    return [line[indent:] if line[:indent].isspace() else line for line in lines]


def _run(output: Output, options: ImportOptions) -> Run:
    case_params = _case_params(output)
    case = " ".join(["pgbench", *(f"{key}={value}" for key, value in sorted(case_params.items()) if value)])
    params = {**case_params, "protocol": output.protocol, "threads": output.threads, "duration": output.duration_s}
    return Run(
        host=options.host or UNKNOWN_HOST,
        case=options.case or case,
        profile="",
        round=None,
        status="failed" if output.problem else "ok",
        metrics={} if output.problem else _metrics(output),
        headline="latency_mean_us" if output.rate_limited and output.latency_us else "tps",
        warnings=_warnings(output),
        error=output.problem,
        kind="pgbench",
        params={key: value for key, value in params.items() if value},
        identity={"pgbench version": output.version} if output.version else {},
    )


def _case_params(output: Output) -> dict[str, Any]:
    """Return the parameters that tell cases apart. One that is unknown or has its default is None."""
    script = output.script or ""
    mode = next((mode for name, mode in _MODES.items() if name in script.lower()), None)
    return {
        "clients": output.clients,
        "mode": mode,
        "scale": output.scale,
        "script": None if mode else script,
        "protocol": None if output.protocol == "simple" else output.protocol,
        "rate": "fixed" if output.rate_limited else None,
    }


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
