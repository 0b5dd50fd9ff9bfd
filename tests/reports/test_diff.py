import pytest

from labctl.analysis.diff import diff_experiments
from labctl.errors import InputError
from labctl.operations.results import load_summary
from labctl.reports.render.text import as_text
from labctl.reports.sections.diff import diff_json, diff_report
from tests.reports.examples import FACTS, runs, scaled, store

STEADY = [1000, 1002, 999, 1001, 1000]


def experiment(history, protected, unprotected, host="db1", case="pgbench", values=STEADY, scale=100, **facts):
    sides = {"as-is": scaled(protected, values), "all-off": scaled(unprotected, values)}
    measured = runs(sides, host, case, params={"scale": scale})
    return load_summary(history, store(history, measured, host={"facts": FACTS | facts}))


def report_as_one_line(before, after):
    return " ".join(as_text(diff_report(diff_experiments(before, after))).split())


def test_new_microcode_makes_the_mitigations_more_expensive(history):
    before = experiment(history, 1, 1.25)
    after = experiment(history, 0.875, 1.25, microcode="0xb000041", flags=["pcid", "pti", "md_clear"], scale=200)
    text = report_as_one_line(before, after)
    assert "Performance changed: pgbench is 12% slower under as-is." in text
    assert "The cost changed: from 20% to 30% in pgbench (all-off against as-is)." in text
    assert "drift can't be told from effect" in text
    (host,) = diff_json(diff_experiments(before, after))["hosts"]
    assert [comparison["verdict"] for comparison in host["performance"]] == ["slower", "negligible"]
    (cost,) = host["costs"]
    assert cost["verdict"] == "higher" and 0.09 < cost["low"] < 0.1 < cost["high"] < 0.11
    assert [tuple(difference.values()) for difference in host["differences"]] == [
        ("microcode", "0xb000040", "0xb000041"),
        ("flags that the other lacks", "none", "md_clear"),
        ("scale (pgbench)", "100", "200"),
    ]


def test_a_faster_host_with_the_same_cost(history):
    text = report_as_one_line(experiment(history, 1, 1.25), experiment(history, 2, 2.5, host="db2"))
    assert "Performance changed: pgbench is 100% faster under" in text
    assert "The cost did not change: any difference is within 2 points." in text
    assert "host db1 db2" in text


def test_too_few_rounds_give_no_verdict(history):
    text = report_as_one_line(experiment(history, 1, 1.25, values=STEADY[:2]), experiment(history, 0.5, 1.25))
    assert "can't tell whether performance changed: there are too few runs" in text
    assert "can't tell whether the cost changed: there are too few rounds" in text


def test_experiments_with_nothing_in_common_are_refused(history):
    first = experiment(history, 1, 1.25)
    with pytest.raises(InputError, match=r"share no case.*one has pgbench; the other has slob"):
        diff_experiments(first, experiment(history, 1, 1.25, case="slob"))
    with pytest.raises(InputError, match="two different ones"):
        diff_experiments(first, first)
