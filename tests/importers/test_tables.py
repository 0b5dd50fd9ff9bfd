"""Importing CSV and JSON tables."""

import csv
import io
import json

import pytest

from labctl.analysis.warnings import warnings
from labctl.errors import InputError
from labctl.importers import reading
from labctl.importers.formats.table import sheet
from labctl.importers.metrics import direction

HEADER = ["case", "profile", "round", "metric", "value", "better"]
VALUES = [10000.5, 12500.25, 10200, 12610.1, 9900.75, 1_212_400]


def table(delimiter=",", number=str, header=HEADER, better="higher", **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", **options)
    writer.writerow(header)
    for index, value in enumerate(VALUES):
        writer.writerow(["café", ("as-is", "all-off")[index % 2], index // 2 + 1, "tps", number(value), better])
    return text.getvalue()


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def simple(*values, delimiter=",", metric="tps"):
    lines = [f"p{index}{delimiter}{metric}{delimiter}{value}" for index, value in enumerate(values)]
    return "\n".join([delimiter.join(["profile", "metric", "value"]), *lines])


def values_of(summary):
    return [metric.value for run in summary.runs for metric in run.metrics.values()]


SAVED = {
    "plain": table(),
    "byte-order mark": table().encode("utf-8-sig"),
    "CRLF": table().replace("\n", "\r\n"),
    "CR": table().replace("\n", "\r"),
    "UTF-16 with tabs": table("\t").encode("utf-16"),
    "UTF-16 without a mark": table().encode("utf-16-be"),
    "Windows-1252": table().encode("cp1252"),
    "Excel on Windows, in Windows-1252": table(";", german).replace("\n", "\r\n").encode("cp1252"),
    "letter case": table(header=[name.upper() for name in HEADER], better="Higher"),
    "a name typed otherwise": table().replace("all-off", "All-Off", 1).replace("café", "cafe\u0301", 1),
    "spaces": table(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "empty rows": table().replace("\n", "\n\n,,,,,\n"),
    "a title": 'sep=,\nResults, March "draft\n\n' + table(),
    "comments": table() + "# measured on db1\n",
    "empty columns": "".join(f",{line},,\n" for line in table().splitlines()),
    "the header again": table().replace("higher\n", "higher\n" + ",".join(HEADER) + "\n", 1),
    "semicolons": table(";"),
    "decimal commas": table(";", lambda value: str(value).replace(".", ",")),
    "quoted decimal commas": table(",", lambda value: str(value).replace(".", ",")),
    "thousands": table(number="{:,}".format),
    "German thousands": table(";", german),
    "French thousands": table("\t", lambda value: german(value).replace(".", "\u202f")),
    "Swiss thousands": table(";", lambda value: f"{value:,}".replace(",", "'")),
    "exponents": table(number="{:.6E}".format),
    "JSON": json.dumps(list(csv.DictReader(io.StringIO(table()))), indent=2).encode("utf-16"),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(imported, way):
    summary = imported(SAVED[way])
    assert values_of(summary) == VALUES
    (result,) = summary.comparisons
    assert (result.case, result.baseline, result.profile) == ("café", "as-is", "all-off")
    assert (result.rounds, result.paired) == (3, True)
    assert any("read as Windows-1252" in warning for warning in warnings(summary)) == ("Windows-1252" in way)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["größe", "€5", "naïve – “x”", "±2°"])
def test_names_keep_their_letters(imported, name, encoding):
    summary = imported(f"profile,metric,value\r\n{name},tps,1\r\n".encode(encoding))
    assert summary.runs[0].profile == name


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (simple('"1,234"', "987"), {"decimal": "point"}, [1234, 987]),
        (simple('"1,234"', "987"), {"decimal": "comma"}, [1.234, 987]),
        (simple('"1,234"', "987.5"), {}, [1234, 987.5]),
        (simple("1,234", "0,987", delimiter=";"), {}, [1.234, 0.987]),
        (simple("1.234", "987"), {}, [1.234, 987]),
        (simple("1.234", "1.234.567", delimiter=";"), {}, [1234, 1234567]),
        (simple("12,34,567", "5", delimiter=";"), {}, [1234567, 5]),
        (simple("944 us", "1.09 ms", metric="latency"), {}, [944, 1090]),
        (simple("944µs", "1.09", metric="latency (ms)"), {}, [0.944, 1.09]),
        ("profile,metric,value,unit\na,latency,944,us\nb,latency,1.09,ms", {}, [944, 1090]),
        ("profile,metric,value\na,latency_us,944\nb,latency_ms,1.09", {}, [944, 1090]),
        (simple("12.5%", "10 %", metric="cpu_busy_percent"), {}, [12.5, 10]),
    ],
)
def test_values_are_read_with_their_units_and_separators(imported, content, options, expected):
    summary = imported(content, **options)
    assert values_of(summary) == expected
    assert len(summary.comparisons) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (simple("987", '"1,234"'), r"line 3: 1,234 is ambiguous: it may be 1234 \(--decimal point\) or 1.234"),
        (simple("1.234", "1.300", delimiter=";"), "line 2: 1.234 is ambiguous"),
        (simple("987", "1.234", delimiter="\t"), "line 3: 1.234 is ambiguous"),
        (simple("1,5", "2.5", delimiter=";"), r"line 2: 1,5 has a decimal comma, but 2.5 \(.*line 3\)"),
        (simple("987", "1,234"), 'line 3: the value 1,234 is split at its comma; put it in quotes, as "1,234"'),
        ("profile,metric,value,note\na,tps,1,234,", "line 2: the value 1,234 is split"),
        ("profile,metric,value,note\na,tps,1,234\nb,tps,1,100", "line 2: the value 1,234 is split"),
        ("profile,metric,value,spread\na,tps,1,234\nb,tps,987", "line 2: the value 1,234 is split"),
        ("profile,metric,value,unit\na,latency,1,5", "line 2: the value 1,5 is split"),
        ("profile,metric,value,\na,tps,1,5", "line 2: the value 1,5 is split"),
        ("profile,metric,value\nmitigations=auto,nosmt,tps,5", "line 2: 4 cells under a header of 3"),
        ('profile,metric,value,note\na,tps,1,"fine\nb,tps,2,', "line 2: a quotation mark is never closed"),
        (simple("1", "NaN"), "line 3: 'NaN' is not a number"),
        (simple("1", "1e999"), "line 3: 1e999 is outside the limits"),
        (simple("1", "12k"), "line 3: '12k' has the unit 'k'"),
        (simple("1", ""), "line 3: the value is empty"),
        (simple("1", metric="score"), "line 2: the name 'score' doesn't tell .* add a column `better`"),
        ("case,profile,metric,value\nread,a,tps,1\n,b,tps,2", "line 3: the case is empty"),
        ("profile,metric,value,round\na,tps,1,first", "line 2: round must be a whole number"),
        ("profile,metric,value,status\na,tps,1,good", "line 2: status must be ok or failed or superseded"),
        ("profile,metric,value,better\na,x,1,higher\nb,x,1,lower", "both higher and lower"),
        ("profile,metric,value,rounds\na,tps,1,1", "the column 'rounds' is unknown; rename it 'round'"),
        ("profile,metric,value,Value\na,tps,1,2", "line 1: the column 'value' is there twice"),
        ("profile,metric,vaule\na,tps,1", "line 1: there is no column 'value'; is it 'vaule'"),
        ("profile,metric,value,baseline\na,tps,1,990", "the baseline '990' is not one of the profiles"),
        ("metric,value\ntps,1", "doesn't say which profile was measured; name it with --profile"),
        ("profile,metric,value\n", "no rows"),
        ("", "empty"),
        ("Dear colleague,", "not in a known format"),
        (b"PK\x03\x04\x14\x00\x06\x00sheet1.xml", "a binary file"),
        ('{"runs": []}', "must be a list of flat objects"),
        ('[{"profile": "a", "metric": "tps", "value": 1,\n', "line 2: not valid JSON"),
        ('[{"profile": "a", "metric": "tps", "value": NaN}]', "object 1: 'NaN' is not a number"),
        ("[" * 100_000, "nested too deep"),
        (simple(*range(201)), "201 profiles in one experiment, and the limit is 200"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_ambiguous_or_bad_input_is_an_error_and_nothing_is_stored(imported, content, message):
    with pytest.raises(InputError, match=message):
        imported("experiment,profile,metric,value\nfine,a,tps,1", content)
    assert imported.history.experiments() == []


def test_adding_to_an_experiment_keeps_what_it_had(imported):
    first = imported("host,profile,metric,value,cpus\ndb1,a,tps,10,4").experiment
    imported.history.set_note(first.id, "first try")
    later = imported("host,profile,metric,value\ndb1,b,tps,8\ndb2,b,tps,9", into=first.id, baseline="b", name="new")
    experiment = later.experiment
    assert (experiment.name, experiment.baseline, experiment.note) == ("new", "b", "first try")
    assert (experiment.started, experiment.version) == (first.started, first.version)
    hosts = [(host.host, [profile.name for profile in host.profiles], host.facts) for host in experiment.hosts]
    assert hosts == [("db1", ["a", "b"], {"cpus": 4}), ("db2", ["b"], {})]


def test_limits_on_size(imported, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="more than the limit of 5 rows"):
        imported(table())
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit of 100 B"):
        imported(table())


def test_a_guess_and_an_unread_column_get_warnings(imported):
    text = " ".join(warnings(imported("profile\tmetric\tvalue\tclients\na\ttps\t1.234\t4\nb\ttps\t1.300\t8")))
    assert "1.234 was read as a fraction" in text
    assert "not read: clients" in text


def test_runs_without_rounds_get_welchs_interval_and_a_warning(imported):
    sides = {"old": [1000, 1020, 990, 1010], "new": [905, 930, 880]}
    lines = [f"{name},tps,{tps}\n{name},latency_ms,{1000 / tps}" for name in sides for tps in sides[name]]
    summary = imported("\n".join(["profile,metric,value", *lines]))
    assert [len(run.metrics) for run in summary.runs] == [2] * 7
    result = summary.comparisons[0]
    assert (result.metric, result.headline, result.paired, result.verdict) == ("tps", True, False, "slower")
    assert "drift can't be told from effect" in warnings(summary)[-1]


def test_several_files_and_later_ones_go_into_one_experiment(imported):
    first = imported("metric,value\nscore,10", "metric,value\nscore,8", profiles=("a", "b"), better="lower")
    later = imported("profile,metric,value\nc,score,20", into=first.experiment.id, better="lower")
    assert [(result.profile, result.relative) for result in later.comparisons] == [
        ("b", pytest.approx(1.25)),
        ("c", pytest.approx(0.5)),
    ]
    with pytest.raises(InputError, match="would count twice"):
        imported(table(), table().replace("\n", "\r\n"))
    with pytest.raises(InputError, match="3 profiles for 1 file"):
        imported("metric,value\ntps,1", profiles=("a", "b", "c"))


@pytest.mark.parametrize(
    ("better", "names"),
    [
        ("higher", ["TPS", "logical_reads_per_s", "ops/sec", "Throughput (MB/s)"]),
        ("higher", ["ops_sec", "Transactions (per sec)", "Throughput (per second)", "tps_min", "iops_min"]),
        ("lower", ["query_geomean_s", "runtime_sec", "latency_min", "build (s)", "build_seconds", "syscall_ns"]),
        (None, ["req_sec", "tx_s", "mb_s", "bytes_sec", "physical_reads_per_s", "tps_ms"]),
        ("lower", ["latency_p99_us", "q01_s", "elapsed", "errors_per_s", "cpu_busy_percent", "server_cpu_us_per_op"]),
        (None, ["score", "cpu_idle_percent", "wait_time_per_s", "buffer_hit_percent", "ratio"]),
    ],
)
def test_which_way_is_better(better, names):
    assert {name: direction(name) for name in names} == dict.fromkeys(names, better)


def test_pachots_published_results(imported, corpus):
    summary = imported((corpus / "pachot-slob.csv").read_bytes())
    results = [result for result in summary.comparisons if result.profile == "all-on"]
    found = [(f"{result.relative:.1%}", result.low, result.verdict) for result in results]
    assert found == [(percent, None, "inconclusive") for percent in ("92.5%", "87.2%", "94.7%")]


def test_unit_after_a_name_of_several_words_is_converted(imported):
    (result,) = imported("profile,metric,value\na,latency_p99_us,1000\nb,latency_p99_ms,2").comparisons
    assert (result.metric, result.relative) == ("latency_p99_us", pytest.approx(0.5))
