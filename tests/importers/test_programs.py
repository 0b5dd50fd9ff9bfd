"""Importing pgbench's output and Oracle's AWR reports."""

import csv

import pytest

from labctl.errors import InputError

PROGRESS = "progress: 1.0 s, 14740.9 tps, lat 0.135 ms stddev 0.163\nprogress: 2.0 s, 0.0 tps, lat 0.000 ms stddev 0\n"
OLD = """\
transaction type: SELECT only
scaling factor: 1
query mode: simple
number of clients: 2
number of transactions actually processed: 50025
latency average: 0.119 ms
tps = 16663.652053 (including connections establishing)
tps = 16000.000000 (excluding connections establishing)
"""
NEW = """\
pgbench (18.6)
transaction type: <builtin: select only>
scaling factor: 1
query mode: simple
number of clients: 2
number of transactions actually processed: 36000
number of failed transactions: 0 (0.000%)
latency average = 0.166 ms
tps = 12000.000000 (without initial connection time)
"""
ABORTED = "client 1 aborted in state 1; perhaps the backend died while processing\n"
# Made up, in the layout of Oracle's reports.
AWR = """\
Load Profile                    Per Second   Per Transaction  Per Exec  Per Call
~~~~~~~~~~~~~~~            ---------------   --------------- --------- ---------
             DB Time(s):               2.0              23.1      0.00      5.04
  Logical read (blocks):       1,500,000.5      17,000,000.0
 Physical read (blocks):               0.6               7.0
         Executes (SQL):           5,800.2          67,000.1
"""


def test_old_and_new_pgbench_make_one_case(imported):
    summary = imported(PROGRESS + OLD, NEW.replace("\n", "\r\n").encode("utf-16"), profiles=("before", "after"))
    headline = summary.comparisons[0]
    assert (headline.case, headline.metric) == ("pgbench clients=2 mode=read scale=1", "tps")
    assert headline.relative == pytest.approx(0.75)
    assert [sample.rate for sample in imported.history.samples(summary.runs[0].id)] == [14740.9, 0]
    assert imported.history.output(summary.runs[1].id) == NEW


@pytest.mark.parametrize(
    "log",
    [
        PROGRESS + OLD + PROGRESS + ABORTED + OLD + PROGRESS + NEW,
        OLD + PROGRESS + OLD + PROGRESS + ABORTED + NEW + PROGRESS,
        OLD + ABORTED + OLD + NEW,
        "".join(f"    {line}\n" for line in ("$ pgbench -S\n" + OLD + ABORTED + OLD + NEW).splitlines()),
    ],
    ids=["as printed", "stdout first", "no progress", "indented"],
)
def test_a_log_of_several_runs_with_an_aborted_one(imported, log):
    summary = imported(log, profiles=("a",))
    found = [(run.status, run.metrics.get("tps") and run.metrics["tps"].value) for run in summary.runs]
    assert found == [("ok", 16000), ("failed", None), ("ok", 12000)]


def test_pgbench_without_a_result_is_refused(imported):
    with pytest.raises(InputError, match="can't be trusted: client 1 aborted"):
        imported(ABORTED + OLD, profiles=("a",))
    with pytest.raises(InputError, match="line 1: this pgbench run has no summary"):
        imported(PROGRESS, profiles=("a",))
    with pytest.raises(InputError, match="name it with --profile"):
        imported(NEW)


def test_every_capture_of_pgbench(imported, corpus):
    folder = corpus / "pgbench-output"
    with (folder / "expected.tsv").open() as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    assert len(expected) > 50
    for row in expected:
        out, err = ((folder / f"{row['file']}.{stream}").read_text() for stream in ("stdout", "stderr"))
        for text in (out + err, err + out):
            if row["tps"] and "aborted" not in err:
                (run,) = imported(text, profiles=("a",)).runs
                assert run.metrics["tps"].value == float(row["tps"]), row["file"]
            else:
                with pytest.raises(InputError):
                    imported(text, profiles=("a",))


def as_html(text):
    lines = [line.split(":") for line in text.splitlines()[2:]]
    rows = "".join(
        f"<tr><td scope='row'>{label}:</td>\n"
        + "".join(f"<td align='right'>&#160;{cell}</td>" for cell in rest.split())
        for label, rest in lines
    )
    return f"<html><p />Load Profile<p /><table summary='load profile'><tr><th>Per Second</th></tr>{rows}</table>"


@pytest.mark.parametrize(
    "text",
    [
        f"WORKLOAD REPOSITORY report\n\n{AWR}\n" + "\n" * 80 + "Total Logical Reads: 99\nLogical reads: 5.0\n",
        AWR.replace("Logical read (blocks)", "Logical reads").replace("DB Time", "DB time"),
        AWR.translate(str.maketrans(",.", ".,")),
        as_html(AWR),
        f"\x1b[1m{AWR}\x1b[0m".replace(" ", "\u00a0"),
    ],
    ids=["AWR", "Statspack", "German", "HTML", "copied"],
)
def test_load_profiles(imported, text):
    (run,) = imported(text, profiles=("a",)).runs
    assert (run.case, run.headline) == ("awr sessions=2", "logical_reads_per_s")
    assert [metric.value for metric in run.metrics.values()] == [1_500_000.5, 0.6, 5800.2]


def test_each_load_profile_of_a_file_is_a_run(imported):
    before = AWR + AWR.replace("  2.0", "  3.9")
    summary = imported(before, before.replace("1,500,000.5", "1,350,000.5"), profiles=("unpatched", "patched"))
    found = [(result.case, round(result.relative, 3)) for result in summary.comparisons if result.headline]
    assert found == [("awr sessions=2", 0.9), ("awr sessions=4", 0.9)]


def test_a_load_profile_without_logical_reads_is_refused(imported):
    with pytest.raises(InputError, match="line 4: '###########' is not a number"):
        imported(AWR.replace("1,500,000.5", "#" * 11), profiles=("a",))
    with pytest.raises(InputError, match="lacks its row of logical reads"):
        imported(AWR + AWR[: AWR.index("  Logical")], profiles=("a",))
