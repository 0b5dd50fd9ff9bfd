import csv
import io
import json
from dataclasses import replace

import pytest

from labctl.errors import InputError
from labctl.history.writer import Recorder
from labctl.importers.records import ImportOptions
from labctl.importers.store import import_results
from labctl.model.results import CoreSample, HostState, Metric, Run, Sample
from labctl.operations.results import load_summary
from labctl.reports.export import export
from labctl.reports.json_format import report_json
from tests.reports import examples
from tests.reports.examples import BASE, STARTED, runs, scaled, store

FORMULAS = ["=1+1", "+1", "-pti", "@SUM(A1)", "'=quoted"]


def exported(history, level="runs", format="csv", ids=()):
    file = io.StringIO(newline="")
    export(history, ids, level, format, file)
    return file.getvalue()


def rows(history, level="runs"):
    return list(csv.DictReader(io.StringIO(exported(history, level))))


@pytest.fixture
def sampled(history):
    id = store(history, runs({"as-is": BASE, "all-off": scaled(1.25)}, params={"clients": 4}))
    recorder, run = Recorder(history, id, "db1"), history.runs(id)[0].id
    recorder.add_samples(run, [Sample(1, True, 900), Sample(2, False, 1000.5, 250, 800)], STARTED)
    for time, owner in ((STARTED, run), (STARTED + 1, None)):
        recorder.add_cores("db1", owner, CoreSample(time, (0, 2), b"\x32\x0a", b"\x14\x00", *[bytes(2)] * 3, 77))
    return history


def test_a_row_for_each_run_and_metric(sampled):
    assert exported(sampled).startswith("experiment,host,case,profile,round,attempt,status,metric,value,better,")
    found = rows(sampled)
    assert len(found) == 10
    expected = {"profile": "all-off", "headline": "true", "started": "2026-05-28T20:27:40Z", "param_clients": "4"}
    expected |= {"toggles": "mitigations=off", "exposed": "meltdown spectre_v2 mds", "microcode": "0xb000040"}
    assert found[1].items() >= expected.items()


def test_the_other_levels(sampled):
    (comparison,) = rows(sampled, "comparisons")
    assert (comparison["verdict"], float(comparison["cost"])) == ("faster", pytest.approx(0.2, abs=0.002))
    assert exported(sampled, "samples").splitlines()[1:] == [
        "1,db1,pgbench,as-is,1,1,ok,1,true,2026-05-28T20:26:40Z,1.0,900.0,,",
        "1,db1,pgbench,as-is,1,1,ok,1,false,2026-05-28T20:26:40Z,2.0,1000.5,250.0,800.0",
    ]
    cores = [(row["profile"], row["cpu"], row["user_percent"], row["system_percent"]) for row in rows(sampled, "cores")]
    assert cores == [("as-is", "0", "50", "20"), ("as-is", "2", "10", "0"), ("", "0", "50", "20"), ("", "2", "10", "0")]


@pytest.mark.parametrize("level", ["runs", "comparisons", "samples", "cores"])
def test_json_holds_what_csv_does(sampled, level):
    def cell(value):
        return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)

    objects = json.loads(exported(sampled, level, "json"))
    assert [{name: cell(value) for name, value in row.items()} for row in objects] == rows(sampled, level)


def test_an_empty_history_gives_a_header_or_an_empty_list(history):
    assert exported(history).count("\n") == 1
    assert json.loads(exported(history, format="json")) == []


@pytest.mark.parametrize("level", ["runs", "comparisons"])
def test_no_text_is_a_formula(history, level):
    store(history, runs({"as-is": BASE, **dict.fromkeys(FORMULAS, BASE)}, host="=host", params={"offset": -5}))
    found = rows(history, level)
    assert {row["profile"] for row in found} - {"as-is"} == {f"'{name}" for name in FORMULAS}
    assert (found[0]["host"], found[0]["param_offset"]) == ("'=host", "-5")


@pytest.mark.parametrize("format", ["csv", "json"])
def test_export_then_import_gives_the_same_comparisons(history, tmp_path, format):
    names = ["mitigations=auto,nosmt", 'cmdline="a b"', "Böse\nname", "THP", "thp", "as-is#2", *FORMULAS]
    sides = {"no-pti": BASE, "all-off": scaled(1.1), **{name: scaled(0.96 + n / 100) for n, name in enumerate(names)}}
    awkward = runs(sides, case="a;b", metric="score", better="lower", params={"run": "echo 'x'\necho \"y\""})
    awkward = [replace(run, metrics={"zeros": Metric(0, "higher"), **run.metrics}) for run in awkward]
    awkward += runs({"no-pti": BASE, "thp": BASE}, case="other", params={"scripts": ["a", "b"]})
    awkward.append(Run("db1", "a;b", "thp", 5, attempt=2, status="failed", error="cut", ended=1))
    blank = [replace(run, state=HostState()) for run in runs({"1": BASE, "0": scaled(1.2)})]
    ids = [
        examples.fleet(history),
        store(history, awkward, margin=0.05, host={"status": "stopped"}),
        store(history, blank),
    ]
    path = tmp_path / "all"
    path.write_text(exported(history, format=format), encoding="utf-8")

    for old, new in zip(ids, import_results(history, [path], ImportOptions()), strict=True):
        before, after = (report_json(load_summary(history, id)) for id in (old, new))
        assert before["comparisons"] and after["comparisons"] == before["comparisons"]
        assert [after[key] for key in ("status", "recipe", "margin")] == [before["status"], "cost", before["margin"]]
        assert len(after["runs"]) == len(before["runs"]) and not any(run["verified"] for run in after["runs"])
        assert after["warnings"][0].startswith("Imported runs are unverified")


@pytest.mark.parametrize("format", ["csv", "json"])
@pytest.mark.parametrize("level", ["comparisons", "samples", "cores"])
def test_other_levels_are_not_taken_for_runs(sampled, tmp_path, level, format):
    (tmp_path / "file").write_text(exported(sampled, level, format))
    with pytest.raises(InputError, match=f"an export of {level}; only `labctl export --level runs`"):
        import_results(sampled, [tmp_path / "file"], ImportOptions())


def test_an_export_cut_in_a_value_is_refused(sampled, tmp_path):
    text = exported(sampled)
    (tmp_path / "cut.csv").write_text(text[: text.rindex(",tps,") + 7])
    with pytest.raises(InputError, match=r"line 11: the \w+ is empty"):
        import_results(sampled, [tmp_path / "cut.csv"], ImportOptions())


def test_the_view_of_results_can_be_imported(sampled, tmp_path):
    (tmp_path / "view.json").write_text(json.dumps(sampled.db.rows("SELECT * FROM results ORDER BY profile")))
    (id,) = import_results(sampled, [tmp_path / "view.json"], ImportOptions())
    assert load_summary(sampled, id).comparisons == load_summary(sampled, 1).comparisons
