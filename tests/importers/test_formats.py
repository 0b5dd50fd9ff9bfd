"""Each format's example, alone, behind prefixes, and in one log with the others.

The files named `real-` are programs' output. The others have made-up figures in the programs' layouts.
"""

import json
from pathlib import Path

import pytest

from labctl.errors import InputError
from labctl.files import read_text
from labctl.importers.formats.registry import parse_file
from labctl.importers.records import ImportOptions


def example(name):
    return read_text(Path(__file__).with_name("inputs") / name, 1 << 20)


def parse(text, **options):
    return parse_file(text, "file", ImportOptions(**options))


def headlines(parsed):
    """Return the headline values of each case, with its metric."""
    cases = {}
    for run in (imported.run for imported in parsed.runs):
        name = run.headline or next(iter(run.metrics))
        cases.setdefault(run.case, [name]).append(run.metrics[name].value)
    return list(cases.values())


def figures(parsed):
    return [
        (run.case, run.profile, {name: metric.value for name, metric in run.metrics.items()})
        for run in (imported.run for imported in parsed.runs)
    ]


READS = "logical_reads_per_s"
REDIS = [["ops_per_s", 98000.5], ["ops_per_s", 104000.25]]
LOGS = {
    "pgbench-tps-lines.txt": [["tps", 41250.5, 40980.25, 41611.75]],
    "pgbench-trimmed.txt": [["tps", 30500.5], ["tps", 12100.25]],
    "pgbench-indented.txt": [["tps", 22000.5, 21800.25, 22150.75, 21950.5]],
    "pgbench-ragged.txt": [["tps", 5210.5]],
    "pgbench-reconnect.txt": [["tps", 38000.5], ["tps", 910.25]],
    "pgbench-mixes.txt": [["tps", 18400.5], ["tps", 6100.25]],
    "pgbench-partitions.txt": [["tps", 38000.5], ["tps", 33200.25]],
    "pgbench-and-sysbench.txt": [["tps", 22000.5], ["tps", 1250.5]],
    "awr-compare.txt": [[READS, 2100400.5, 1932368.5]],
    "awr-repeated-rows.txt": [[READS, 3100200.5, 3150900.5]],
    "awr-rac.txt": [[READS, 2350400.5]],
    "redis-benchmark.csv": REDIS,
    "redis-benchmark.txt": REDIS,
    "redis-benchmark-quiet.txt": REDIS,
    "redis-benchmark-5.txt": REDIS,
    "sysbench-oltp.txt": [["tps", 1250.5]],
    "sysbench-others.txt": [["ops_per_s", 3400.25], ["ops_per_s", 5200400.5], ["ops_per_s", 2400]],
    "memtier.txt": [["ops_per_s", 176000.55]],
    "memtier-runs.txt": [["ops_per_s", 175800.5]],
    "hyperfine.txt": [["elapsed_s", 2.42]],
    "asbench.txt": [["ops_per_s", 100000]],
    "real-asbench.txt": [["ops_per_s", (507 + 497 + 503) / 3]],
    "real-sysbench-fileio.txt": [["latency_mean_us", 50]],
}
OTHERS = {
    "pgbench-quoted.txt": [["tps", 9400.5, 9280.25]],
    "pgbench-compose.txt": [["tps", 9400.5]],
    "pgbench-timestamps.txt": [["tps", 9350.25]],
    "pgbench-ansible.txt": [["tps", 9310.75]],
    "awr-compare-html.txt": [[READS, 2100400.5, 1932368.5]],
    "awr-labelled-rows.txt": [[READS, 3100200.5, 3150900.5]],
    "hyperfine.json": [["elapsed_s", 2.41, 2.38, 2.47]],
    "real-hyperfine.json": [["elapsed_s", 0.0315621987, 0.0149755757, 0.009061035700000001], ["elapsed_s", 0, 0, 0]],
    "real-valkey-quiet.txt": [["ops_per_s", rate] for rate in (18750, 15789.47, 14285.71, 11111.11)],
    "phoronix.csv": [["tps", 250000, 230000], ["elapsed_s", 80.5, 84.525], ["ops_per_s", 2100000.5]],
    "table-markdown.txt": [["tps", 20000.5, 18400.5]],
    "wide-profiles.txt": [["ops_per_s", 50000, 44000]],
    "wide-metrics.csv": [["tps", 20000.5, 20100.5, 18400.5, 18300.5]],
    "wide-runs.csv": [["tps", 20000.5, 20100.5, 19950.5, 18400.5, 18300.5, 18450.5]],
}


@pytest.mark.parametrize(("name", "expected"), (LOGS | OTHERS).items())
def test_each_example(name, expected):
    parsed = parse(example(name))
    assert (headlines(parsed), parsed.warnings) == (expected, [])


LATENCIES = ["latency_mean_us", "latency_p50_us", "latency_p95_us", "latency_p99_us"]


@pytest.mark.parametrize(
    ("name", "index", "expected"),
    [
        ("pgbench-trimmed.txt", 0, {"latency_mean_us": 1049, "failed_transactions": 0}),
        ("awr-compare.txt", 1, {"physical_reads_per_s": 4.5, "executes_per_s": 7452.5}),
        ("awr-rac.txt", 0, {"physical_reads_per_s": 6, "executes_per_s": 9001}),
        ("redis-benchmark.txt", 0, dict(zip(LATENCIES, [281, 271, 399, 527], strict=True))),
        ("redis-benchmark.csv", 1, dict(zip(LATENCIES, [262, 255, 367, 479], strict=True))),
        ("sysbench-oltp.txt", 0, {"queries_per_s": 25010, "latency_mean_us": 6400, "latency_p95_us": 9220}),
        ("sysbench-others.txt", 1, {}),
        ("sysbench-others.txt", 2, {"latency_mean_us": 1670, "latency_p95_us": 2030}),
        ("memtier.txt", 0, {LATENCIES[0]: 1135, LATENCIES[1]: 1087, LATENCIES[3]: 2319, "latency_p999_us": 4127}),
        ("wide-profiles.txt", 1, {"latency_us": 22.7}),
        ("wide-metrics.csv", 0, {"latency_ms": 0.8}),
    ],
)
def test_the_metrics_after_the_headline(name, index, expected):
    _, _, metrics = figures(parse(example(name)))[index]
    assert dict(list(metrics.items())[1:]) == expected


def test_progress_lines_are_samples():
    rates = {"sysbench-oltp.txt": [1288.02, 1212.98], "asbench.txt": [100500, 99500, 100000]}
    for name, expected in (rates | {"pgbench-compose.txt": [9438.1, 9362.9]}).items():
        assert [sample.rate for sample in parse(example(name)).runs[0].samples] == expected


def each_line(template):
    return lambda text: "\n".join(template.format(line, 95 + n, n % 60) for n, line in enumerate(text.split("\n")))


def ansible(text, indent):
    return "ok: [db1] => " + json.dumps({"stdout": text, "stdout_lines": text.split("\n")}, indent=indent)


WRAPPERS = {
    "mail": each_line("> > {0}"),
    "comment": each_line("# {0}"),
    "compose": each_line("bench-1  | {0}"),
    "syslog": each_line("Mar  2 10:15:{2:02} db1 bench.sh[812]: {0}"),
    "dmesg": each_line("[{1:5}.123456] cloud-init[7]: {0}"),
    "grep": each_line("logs/run1.txt:{0}"),
    "grep -n": each_line("run1.txt:{1}:{0}"),
    "cat -n": each_line("{1:6}\t{0}"),
    "kubectl": each_line("[pod/bench-x7k2p/main] 2026-03-02T10:15:{2:02}.5Z {0}"),
    "JSON log": lambda text: "\n".join(json.dumps({"log": line + "\n"}) for line in text.split("\n")),
    "ansible -v": lambda text: ansible(text, None),
    "ansible debug": lambda text: ansible(text, 4),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_prefix_changes_nothing(wrapper):
    for name in (*LOGS, "hyperfine.json"):
        parsed = parse(WRAPPERS[wrapper](example(name)))
        assert (figures(parsed), parsed.warnings) == (figures(parse(example(name))), []), name


@pytest.mark.parametrize("wrapper", ["mail", "compose", "syslog", "grep", "grep -n"])
def test_a_prefix_changes_nothing_in_a_table(wrapper):
    for name in ("table-markdown.txt", "wide-profiles.txt", "wide-metrics.csv", "wide-runs.csv", "phoronix.csv"):
        assert figures(parse(WRAPPERS[wrapper](example(name)))) == figures(parse(example(name))), name


def test_a_first_cell_is_not_taken_for_a_prefix():
    parsed = parse("host | case | profile | metric | value\ndb-1 | test | a | tps | 5\ndb-2 | test | a | tps | 6")
    assert [imported.run.host for imported in parsed.runs] == ["db-1", "db-2"]


def test_reports_in_html_and_text_share_a_file():
    parsed = parse(example("awr-compare-html.txt") + example("awr-repeated-rows.txt"))
    assert headlines(parsed) == [[READS, 2100400.5, 1932368.5], [READS, 3100200.5, 3150900.5]]


def test_a_log_of_all_programs_has_every_run_as_often_as_it_is_there():
    texts = [example(name) for name in LOGS]
    expected = [row for text in texts for row in figures(parse(text))]
    parsed = parse("\n".join(texts * 2))
    assert sorted(map(repr, figures(parsed))) == sorted(map(repr, expected * 2))
    assert parsed.warnings == []


def test_services_that_write_at_once_are_kept_apart():
    first, second = (part.strip().split("\n") for part in example("pgbench-trimmed.txt").split("\n\n"))
    log = "".join(f"a-1 | {one}\nb-1 | {other}\n" for one, other in zip(first, second[2:], strict=True))
    parsed = parse(log)
    assert [(case, metrics["tps"]) for case, _, metrics in figures(parsed)] == [
        ("pgbench clients=32", 30500.5),
        ("pgbench clients=8", 12100.25),
    ]
    assert "'a-1' and 'b-1' were read as one host and profile" in parsed.warnings[0]


OLD_TPS = "tps = 10.5 (including connections establishing)\ntps = 11.5 (excluding connections establishing)\n"
OLD_SYSBENCH = """\
Test execution summary:
    total time:                          4.0000s
    total number of events:              1000
    per-request statistics:
         avg:                                  1.42ms
         approx.  95 percentile:               0.0025s
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (OLD_TPS * 2, [{"tps": 11.5}] * 2),
        (OLD_TPS.split("\n")[0] + "\ntps = 12", [{"tps": 10.5}, {"tps": 12}]),
        (OLD_SYSBENCH, [{"ops_per_s": 250, "latency_mean_us": 1420, "latency_p95_us": 2500}]),
        ("transactions: 50 (5.00 per sec.)\n" * 2, [{"tps": 5}] * 2),
        ("test;rps;p50_latency_ms\nSET;98.000,5;0,25", [{"ops_per_s": 98000.5, "latency_p50_us": 250}]),
        ("Totals  90.50  0.00  9.00  1.13500  7.04\n" * 2, [{"ops_per_s": 90.5}] * 2),
        ('"SET","980.50"\n"GET","990.25"', [{"ops_per_s": 980.5}, {"ops_per_s": 990.25}]),
        (
            "Type Ops/sec Hits/sec Misses/sec Latency KB/sec\nTotals 90.50 0.00 9.00 1.13500 7.04",
            [{"ops_per_s": 90.5, "latency_mean_us": 1135}],
        ),
        ("Benchmark #1: ls\n  Time (mean ± σ):     18.5 ms ±  1.7 ms", [{"elapsed_s": 0.0185}]),
        ("Benchmark 1: ls\n  Time (abs ≡):     950.0 µs", [{"elapsed_s": 0.00095}]),
        ("command,mean,stddev,median,user\nls,0.5,0,0.5,0", [{"elapsed_s": 0.5}]),
        ("| Command | Mean [ms] | Min [ms] |\n|:---|---:|---:|\n| `ls` | 18.5 ± 1.7 | 9.1 |", [{"elapsed_s": 0.0185}]),
        ("write(tps=10 timeouts=0 errors=0)\nwrite(tps=20 timeouts=0 errors=0)", [{"ops_per_s": 15}]),
        (
            "a.txt:  Logical read (blocks):  10.5  2.0\nb.txt:  Logical read (blocks):  9.5  2.0",
            [{READS: 10.5}, {READS: 9.5}],
        ),
    ],
)
def test_other_versions_and_cuts(text, expected):
    assert [metrics for _, _, metrics in figures(parse(text))] == expected


@pytest.mark.parametrize(
    "rest",
    [
        "pgbench (16.4)\nprogress: 1.0 s, 9438.1 tps, lat 0.851 ms stddev 0.170",
        "tps = 41250,5",
        "Threads started!\nFATAL: no server",
        "====== SET ======\n  100 requests completed in 1.02 seconds",
        "BEST RUN RESULTS\nType Ops/sec\nTotals 5.00 ",
        "Start 2 transaction threads",
        '"SET","12 or so"',
        "Benchmark 1: ls\n  Time (mean ± σ): unknown",
        "Requests/sec:  748868.53",
        "| profile | tps |\n|---|---|\n| off | 5 |",
    ],
)
def test_a_run_that_is_not_stored_is_named(rest):
    parsed = parse(OLD_TPS + rest)
    assert len(parsed.runs) == 1
    assert [warning.partition(":")[0] for warning in parsed.warnings] == ["file, line 3"]


def test_output_above_a_table_is_named():
    assert "line 1: this output was not read" in parse(OLD_TPS + "profile,metric,value\na,tps,1").warnings[0]


def test_case_names_one_test_and_never_pools_several():
    assert [case for case, _, _ in figures(parse(example("memtier.txt"), case="x"))] == ["x"]
    cases = [case for case, _, _ in figures(parse(example("redis-benchmark.csv"), case="x"))]
    assert cases == ["x redis-benchmark SET", "x redis-benchmark GET"]


@pytest.mark.parametrize(
    ("profiles", "names"), [((), ("1st", "2nd")), (("x",), ("x 1st", "x 2nd")), (("old", "new"), ("old", "new"))]
)
def test_the_periods_of_an_awr_comparison_are_profiles(imported, profiles, names):
    text = example("awr-compare.txt").replace("4.0                  4.0", "4.0                  9.0")
    result = imported(text, profiles=profiles).comparisons[0]
    assert (result.baseline, result.profile, round(result.relative, 3)) == (*names, 0.92)


TPS = [("workload", "off", {"tps": 20.5}), ("workload", "on", {"tps": 18.5})]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Hi\n\n| **Metric** | off | on | Δ |\n|:-|-:|-:|-|\n| TPS | **20.5** ± 1 | 18.5 (-9%) | -2 |\n\nThanks",
            TPS,
        ),
        ("> | profile | metric | value |\n> |-|-|-|\n> | `off` | tps | 20.5 |\n> | on | tps | 18.5 |\n\nThanks", TPS),
        ("> profile,tps\n> off,20.5\n> on,18.5", TPS),
        ("Kernel;Transactions/sec\noff;20,5\non;18,5", TPS),
        ("run2,metric,profile,run1,seen\n20.5,tps,off,,yes\n,tps,on,18.5,yes", TPS),
        ("Change|Metric|off|on\n-9%|tps|20.5|18.5", TPS),
        ("profile,tps_run1,tps_run2\noff,20.5,\non,,18.5", TPS),
        ("Metric,off run 1,on run 1\ntps,20.5,18.5", TPS),
        ("Metric,Unit,off,on\nThroughput,trans/s,20.5,18.5", TPS),
        (",off,on\ntps,20.5,18.5", TPS),
        ("        off     on\ntps    20.5   18.5", TPS),
        ("Config    TPS     Overhead\noff       20.5    -\non        18.5    9.8%", TPS),
        ("profile,metric,Run 1,Run 2,Mean\noff,tps,20.5,,20.5\non,tps,,18.5,18.5", TPS),
        ("Run,TPS off,TPS on\n1,20.5,18.5\nMean,20.5,18.5", TPS),
        ("clients,off (tps),on (tps)\n8,20.5,18.5", [("clients=8", *row[1:]) for row in TPS]),
        ("Test|off|on\nread|20.5 tps|18.5 tps", [("read", *row[1:]) for row in TPS]),
        ("Test|a|b\nbuild|2 s|900 ms", [("build", "a", {"elapsed_us": 2e6}), ("build", "b", {"elapsed_us": 9e5})]),
        (
            "## Reads\n|profile|tps|\n|-|-|\n|off|2|\n\n## Writes\n|profile|tps|\n|-|-|\n|off|1|",
            [("Reads", "off", {"tps": 2}), ("Writes", "off", {"tps": 1})],
        ),
        (
            "profile,tps,latency_ms\na,,0.5\na,7,0.25",
            [("workload", "a", {"latency_ms": 0.5}), ("workload", "a", {"tps": 7, "latency_ms": 0.25})],
        ),
    ],
)
def test_tables_as_people_make_them(text, expected):
    assert figures(parse(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("profile,tps\noff,20,000\non,18,400", "line 2: a cell has no heading"),
        ("|profile|tps|\n|off|20,000|", "line 2: 20,000 is ambiguous"),
        ("profile,tps\noff,20\non,l8", "line 3: 'l8' is not a number"),
        ("profile,tps\noff,20\n,18", "line 3: the profile is empty"),
        ("profile,score\noff,20", "doesn't tell whether higher or lower is better"),
        ('{"results": [{"command": "ls", "times": [1,', "line 1: hyperfine's JSON is cut short"),
    ],
)
def test_unclear_files_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)
