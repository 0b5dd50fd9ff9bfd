"""This checkout prints, stores and resumes what release 0.1.0 did. See README.md in this folder."""

import csv
import json
import sys
from pathlib import Path

import pytest

from tests.golden import observe
from tests.golden.observe import ANY, EXPECTED, INPUTS, SENTENCES, TEXT, Labctl

PROGRAM = [str(Path(sys.executable).with_name("labctl"))]
STORED_PEAK = 1234
CORRECTED = "rounds_needed"
"""The release gave too few rounds, which settled a result less than half of the time."""


def json_differences(expected, actual, path=""):
    """List what is missing, changed or out of order in `actual`. Further keys are allowed."""
    if expected == ANY:
        return []
    if path.endswith(f"/{CORRECTED}") and expected is not None:
        return [] if actual is None or actual > expected else [f"{path} was {expected!r}, is {actual!r}"]
    if isinstance(expected, dict) and isinstance(actual, dict):
        found = [f"{path}/{key} is missing" for key in expected if key not in actual]
        shared = [key for key in expected if key in actual]
        if shared != [key for key in actual if key in expected]:
            found.append(f"{path}: the keys {shared} changed their order to {list(actual)}")
        for key in shared:
            found += json_differences(expected[key], actual[key], f"{path}/{key}")
        return found
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = enumerate(zip(expected, actual, strict=True))
        return [line for index, pair in pairs for line in json_differences(*pair, f"{path}/{index}")]
    same = actual == (pytest.approx(expected, rel=1e-9) if isinstance(expected, float) else expected)
    return [] if same and type(actual) is type(expected) else [f"{path} was {expected!r}, is {actual!r}"]


def table_differences(expected, actual):
    """List the cells of `actual` that changed. Further columns are allowed at the end."""

    def parse(rows):
        names = expected[0]
        cells = [{name: parse_cell(name, cell) for name, cell in zip(names, row, strict=False)} for row in rows[1:]]
        return [rows[0][: len(names)], *cells]

    return json_differences(parse(expected), parse(actual))


def parse_cell(name, cell):
    """Read a fraction as a number, since its last digits may differ from one maths library to the next."""
    if name == CORRECTED:
        return int(cell) if cell else None
    try:
        return float(cell) if "." in cell else cell
    except ValueError:
        return cell


def corrected_plan(plan):
    """Return a plan of the release without its two mistakes.

    It left out that BHI is open once retpolines go, and it booted the arguments of toggles that have no effect.
    """
    for profile in plan["hosts"][0]["profiles"]:
        if "spectre_v2" in profile["exposes"]:
            profile["exposes"].insert(profile["exposes"].index("spectre_v2") + 1, "spectre_bhi")
        needless = [toggle["name"] for toggle in profile["toggles"] if toggle["outcome"] == "no_effect"]
        for argument in [argument for argument in profile["added"] if argument.partition("=")[0] in needless]:
            profile["added"].remove(argument)
            profile["cmdline"] = profile["cmdline"].replace(f" {argument}", "")
    return plan


def with_imported_kernel(name, output):
    """Return an output of the release with the kernel that later.csv names, which the release dropped unmentioned."""
    kernel = "6.1.0-60-cloud-amd64"
    if name == "report-imported.json":
        output["hosts"][0]["kernel"] = kernel
    elif name == "compare.json":
        output["hosts"][0]["differences"].append({"what": "kernel", "before": "6.1.0-59-cloud-amd64", "after": kernel})
    return output


def assert_as_released(outputs):
    differences = []
    for name, actual in outputs.items():
        text = (EXPECTED / name).read_text()
        if name.startswith("plan-"):
            found = json_differences(corrected_plan(json.loads(text)), actual)
        elif name.endswith(".json"):
            found = json_differences(with_imported_kernel(name, json.loads(text)), actual)
        elif name.endswith(".csv"):
            found = table_differences(list(csv.reader(text.splitlines(keepends=True))), actual)
        else:
            found = [f"`{line}` is gone" for line in text.splitlines() if line not in actual]
        differences += [f"{name}: {line}" for line in found]
    assert not differences, "\n".join(differences)


def test_the_comparison_allows_additions_and_nothing_else():
    released = {"a": 1.0, "b": [{"c": None}], "reason": TEXT, "notes": SENTENCES}
    later = observe.mask_sentences({"a": 1.0, "b": [{"c": None, "d": 1}], "reason": "why", "notes": [], "e": 2})
    assert json_differences(released, later) == []
    for broken in ({"a": 1.001}, {"a": 1}, {"b": []}, {"b": [{}]}, {"reason": None}, {"notes": None}):
        assert json_differences(released, later | broken)
    assert json_differences(released, dict(reversed(later.items())))
    assert table_differences([["a"], ["1.5"]], [["a", "b"], ["1.5", "2"]]) == []
    assert table_differences([["a"], ["1.5"]], [["b", "a"], ["2", "1.5"]])


@pytest.mark.parametrize("gather", [observe.sysroot_outputs, observe.history_outputs, observe.interface])
def test_output_is_as_released(gather, tmp_path):
    assert_as_released(gather(Labctl(PROGRAM, tmp_path / "home")))


def test_new_runs_are_stored_as_released_and_interrupted_ones_resume(tmp_path):
    """One test, because the new runs supply this machine's facts and programs for the interrupted ones."""
    new = Labctl(PROGRAM, tmp_path / "new")
    assert_as_released(observe.new_runs(new))

    old = Labctl(PROGRAM, tmp_path / "old")
    load_interrupted_history(old, new)
    assert [experiment["status"] for experiment in old.json("history")] == ["interrupted", "interrupted"]

    report = old.json("resume", 1)
    assert report["status"] == "done"
    assert_as_released({"order.csv": observe.run_order(old, 1)})
    assert [(run["round"], run["attempt"], run["status"]) for run in report["runs"][:8]] == [
        *[(1, 1, "ok")] * 3,
        (2, 1, "superseded"),
        (2, 1, "failed"),
        *[(2, 2, "ok")] * 3,
    ]

    report = old.json("resume", 2)
    assert report["status"] == "done"
    pgbench, kv = report["runs"][4:]
    assert (pgbench["case"], pgbench["round"], pgbench["attempt"], pgbench["status"]) == ("pgbench", 2, 2, "ok")
    assert (kv["case"], kv["status"], kv["params"]["peak_per_s"]) == ("kv", "ok", STORED_PEAK)


def load_interrupted_history(old, new):
    """Load interrupted.sql, as if it had been measured on this machine.

    Only values are taken from the new runs. The keys stay those that the release stored.
    """
    with old.database() as db:
        db.executescript((INPUTS / "interrupted.sql").read_text())
        db.execute("PRAGMA journal_mode = WAL")
    facts_here = new.stored_json("SELECT facts FROM hosts")
    facts = {key: facts_here[key] for key in old.stored_json("SELECT facts FROM hosts")}
    kept_here, kept = new.host_value(2, "kept"), old.host_value(2, "kept")
    kept |= {key: kept_here[key] for key in kept if key.startswith("programs ")}
    kept |= {key: STORED_PEAK for key in kept if key.startswith("kv peak ")}
    with old.database() as db:
        db.execute("UPDATE hosts SET facts = ?", [json.dumps(facts)])
        db.execute("UPDATE host_values SET value = ? WHERE experiment = 2 AND name = 'kept'", [json.dumps(kept)])
