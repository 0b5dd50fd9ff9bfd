"""Reports, plans, consents and progress for many hosts."""

from dataclasses import replace

from labctl.analysis.summary import summarise
from labctl.analysis.warnings import merge_similar_by_host
from labctl.cli.follow import format_log
from labctl.cli.progress import shared_progress
from labctl.model.experiment import LogLine, Progress
from labctl.reports.consent import experiment_consent
from labctl.reports.plan import plan_blocks
from labctl.reports.render.text import as_text
from labctl.reports.report import brief_report, full_report
from labctl.servers.storage import Storage
from labctl.toggles.preflight_result import Preflight
from tests.experiment.test_plan import DB1, plan
from tests.reports.examples import BASE, FACTS, experiment_of, runs, scaled, summary_of

NAMES = [f"db{number}" for number in range(1, 31)]


def two_models():
    """Return 20 hosts on which the mitigations cost 20%, and 10 on which they cost 50%."""
    gains = {name: 2 if position >= 20 else 1.25 for position, name in enumerate(NAMES)}
    measured = [run for name in NAMES for run in runs({"as-is": BASE, "all-off": scaled(gains[name], noise=0)}, name)]
    experiment = experiment_of(measured)
    hosts = [replace(host, facts=FACTS | {"model": "Atom"}) for host in experiment.hosts[20:]]
    return summarise(replace(experiment, hosts=(*experiment.hosts[:20], *hosts)), measured)


def words(blocks):
    return [" ".join(line.split()) for line in as_text(blocks, 200).splitlines()]


def test_both_reports_open_with_the_cost_on_each_cpu_model():
    summary = two_models()
    for report in (brief_report, full_report):
        lines = words(report([summary]))
        start = lines.index("Xeon E5-2630 v4: 20 hosts")
        assert start < 12
        assert lines[start + 1 : start + 4] == [
            "all-off pgbench cost 20.0% 20.0 to 20.0% 20 faster",
            "Atom: 10 hosts",
            "all-off pgbench cost 50.0% 50.0 to 50.0% 10 faster",
        ]
        assert "all-off exposes mds, meltdown and spectre_v2" in " ".join(lines[:20])


def test_the_brief_report_has_a_line_for_each_of_the_worst_hosts():
    rows = [line.split()[0] for line in words(brief_report([two_models()])) if line.startswith("db")]
    assert (len(rows), set(rows[:10])) == (20, set(NAMES[20:]))


def test_the_full_report_has_a_line_for_every_host_and_sections_for_the_worst():
    lines = words(full_report([two_models()]))
    assert {line.split()[0] for line in lines if "all-off pgbench" in line} >= set(NAMES)
    titles = {line for line in lines if line in NAMES}
    assert len(titles) >= 20 and titles >= set(NAMES[20:])
    assert sum(line.startswith("The state of db") for line in lines) == 20


def test_hosts_with_cases_of_their_own_make_no_empty_cells():
    measured = [run for name in NAMES for run in runs({"as-is": BASE, "all-off": scaled(1.25)}, name, f"on-{name}")]
    text = " ".join(words(full_report([summary_of(measured)])))
    assert "all-off all 30 cases cost 20" in text
    assert " - - " not in text


def test_texts_that_differ_in_figures_share_a_line():
    texts = {"a": ["3 GB free", "spectre_v1"], "b": ["41 GB free", "spectre_v2"], "c": ["5 GB free"]}
    assert merge_similar_by_host(texts) == ["a, and likewise b and c: 3 GB free", "a: spectre_v1", "b: spectre_v2"]


def test_like_hosts_share_their_plan_and_consent_and_are_all_named():
    planned = plan(
        *(
            replace(
                DB1,
                host=name,
                reboot_s=100 + 30 * position,
                storage=Storage("/data", "sda", (100 + position) << 30),
                preflight=Preflight(users_checked=True, users=("ann",) if name == "db7" else ()),
            )
            for position, name in enumerate(NAMES)
        )
    )
    shown, consent = words(plan_blocks(planned)), words(experiment_consent(planned))
    assert len(shown) < 15 and len(consent) < 10
    assert any(line.startswith("Data on db1, which has the least room") for line in shown)
    assert consent[:2] == [
        "This will REBOOT each of 30 hosts, as root, for: pti=off.",
        f"They are: {', '.join(NAMES)}.",
    ]
    assert "On db7: Logged in: ann." in consent and "Databases running: none." in consent


def test_hosts_at_the_same_step_share_a_progress_line():
    running = {name: Progress(f"loading: {len(name)}%", runs_total=4) for name in NAMES}
    running["db7"] = Progress("measuring", 1, "as-is", runs_done=1, runs_total=4)
    assert [(label, joint.step, joint.runs_total) for label, joint in shared_progress(running)] == [
        ("29 hosts", "loading", 116),
        ("db7", "measuring", 4),
    ]


def test_hosts_that_did_the_same_share_a_log_line():
    lines = [LogLine(0, 0, name, "result", f"round 1/5, as-is, kv: {len(name)} ops/s") for name in NAMES]
    lines.append(LogLine(0, 0, "db7", "warning", "round 2/5, as-is, kv failed: no room"))
    assert [text.partition(" ")[2] for text in format_log(lines, 30)] == [
        "db1, db2 and 28 more: measured round 1/5, as-is, kv",
        "db7: warning: round 2/5, as-is, kv failed: no room",
    ]
