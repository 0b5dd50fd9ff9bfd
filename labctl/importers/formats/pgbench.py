"""pgbench's output: one run, or several one after another."""

import re
from collections.abc import Iterator

from labctl.errors import InputError
from labctl.importers.records import UNKNOWN_HOST, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Metric, Run, Sample
from labctl.workloads.pgbench.output import Output, parse_abort, parse_output

_SIGNS = re.compile(r"(?m)^[ \t]*(transaction type: |tps = \d|progress: \d|pgbench \(\d|pgbench: (error|fatal))")
_MODES = {"select only": "read", "simple update": "write", "update only": "write", "tpc-b": "rw"}
_STARTS_ON_STDOUT = ("pgbench (", "transaction type: ")
_STARTS_ON_STDERR = ("starting vacuum", "progress: ")


def is_pgbench(text: str) -> bool:
    return bool(_SIGNS.search(text))


def read_pgbench(text: str, source: str, choices: ImportOptions) -> ParsedFile:
    entries = []
    for line, part in _parts(text):
        output = parse_output(part)
        if output.tps is None and not (output.problem and output.script):
            raise InputError(
                f"{source}, line {line}: this pgbench run has no summary; it is on stdout, and a run that "
                "was interrupted has none. Save both streams with `pgbench ... >FILE 2>&1`, or remove the run"
            )
        entries.append(_entry(output, part, choices))
    if all(it.run.status == "failed" for it in entries):
        raise InputError(f"{source}: pgbench's figures can't be trusted: {entries[0].run.error}")
    return ParsedFile(entries)


def _parts(text: str) -> Iterator[tuple[int, str]]:
    """Each run's first line and its text. Progress may stand before its summary or, in joined streams, after it."""
    lines = [line.rstrip() for line in text.split("\n")]
    margin = min((len(it) - len(it.lstrip()) for it in lines if _SIGNS.match(it)), default=0)
    lines = [line.removeprefix(line[:margin]) if line[:margin].isspace() else line for line in lines]
    order = "".join(line[0] for line in lines if line.startswith(("transaction type: ", "progress: ")))
    stdout_first = order.startswith("t") and order.endswith("p")
    start, ended = 0, False
    for number, line in enumerate(lines):
        on_stderr = line.startswith(_STARTS_ON_STDERR) or (parse_abort(line) or "").startswith("client")
        if ended and (line.startswith(_STARTS_ON_STDOUT) or (on_stderr and not stdout_first)):
            yield start + 1, "\n".join(lines[start:number])
            start, ended = number, False
        ended = ended or line.startswith("transaction type: ")
    yield start + 1, "\n".join(lines[start:])


def _entry(output: Output, text: str, choices: ImportOptions) -> ImportedRun:
    script = output.script or ""
    mode = next((mode for words, mode in _MODES.items() if words in script.lower()), None)
    swept = {"clients": output.clients, "mode": mode, "scale": output.scale, "script": None if mode else script}
    swept |= {"protocol": output.protocol if output.protocol != "simple" else None}
    swept |= {"rate": "fixed" if output.rate_limited else None}
    name = " ".join(["pgbench", *(f"{key}={value}" for key, value in sorted(swept.items()) if value)])
    figures = {
        "tps": Metric(output.tps, "higher") if output.tps is not None else None,
        "latency_mean_us": Metric(output.latency_us, "lower") if output.latency_us else None,
        "failed_transactions": Metric(output.failed, "lower") if output.failed is not None else None,
    }
    params = {**swept, "protocol": output.protocol, "threads": output.threads, "duration": output.duration_s}
    lost = {"failed": output.failed, "were skipped": output.skipped}
    run = Run(
        choices.host or UNKNOWN_HOST,
        choices.case or name,
        profile="",
        round=None,
        status="failed" if output.problem else "ok",
        metrics={} if output.problem else {key: it for key, it in figures.items() if it},
        headline="latency_mean_us" if output.rate_limited and output.latency_us else "tps",
        warnings=tuple(
            f"{count:,} transactions {fate}, and are not in the figures" for fate, count in lost.items() if count
        ),
        error=output.problem,
        kind="pgbench",
        params={key: value for key, value in params.items() if value},
        identity={"pgbench version": output.version} if output.version else {},
    )
    samples = tuple(Sample(it.elapsed_s, False, it.tps, it.latency_us) for it in output.progress)
    return ImportedRun(run, samples=samples, output=text)
