"""Groups of like hosts, and how `inspect` shows them."""

import csv
import io
from dataclasses import replace

from labctl.analysis.host_groups import group_hosts
from labctl.model.facts import Facts, Vulnerability
from labctl.reports.fleet import fleet_blocks, fleet_csv
from labctl.reports.render.text import as_text


def host(number, meltdown="Mitigation: PTI", parameters="quiet", **facts):
    usual = Facts(
        model="Xeon",
        kernel="6.1",
        microcode="0x2",
        flags=("pcid", "invpcid", "pti"),
        cmdline=f"BOOT_IMAGE=/vmlinuz root=UUID={number} rd.lvm.lv=vg{number}/root {parameters}",
        vulnerabilities={"meltdown": Vulnerability.from_text(meltdown)},
        memory_bytes=2**36 + 4096 * number,
        hostname=f"db{number}",
    )
    return replace(usual, **facts)


LIKE = {f"db{number}": host(number) for number in range(200)}
MIXED = LIKE | {
    "amd": host(1, "Not affected", model="EPYC"),
    "old": host(2, microcode="0x1", flags=("pti", "invpcid")),
    "open": host(3, "Vulnerable", "quiet nopti"),
    "ancient": host(4, vulnerabilities={}),
}


def test_what_names_a_single_machine_makes_no_group():
    (group,) = group_hosts(LIKE)
    assert (group.hosts, group.differences) == (list(LIKE), [])
    assert len(as_text(fleet_blocks([group], LIKE, []), 80).splitlines()) < 10


def test_the_exposed_and_the_odd_come_first_with_what_sets_them_apart():
    assert [(group.hosts[0], group.differences) for group in group_hosts(MIXED)] == [
        ("ancient", ['meltdown: unknown, not "Mitigation: PTI"']),
        ("open", ["kernel parameters: with nopti", 'meltdown: "Vulnerable", not "Mitigation: PTI"']),
        ("old", ["microcode: 0x1, not 0x2", "flags: without pcid"]),
        ("amd", []),
        ("db0", []),
    ]


def test_the_summary_names_the_odd_and_the_unreachable():
    text = as_text(fleet_blocks(group_hosts(MIXED), MIXED, ["gone"]), 200)
    assert text.startswith("204 hosts in 5 groups: 1 vulnerable, 3 odd. 1 host could not be read.")
    assert "old, against db0 and 199 more:\n  microcode: 0x1, not 0x2\n" in text
    assert "Unreachable\ngone\n" in text


def test_csv_has_a_row_for_each_host_and_no_formula():
    facts = {"db1": host(1), "db2": host(2, "Vulnerable", model="=1+1")}
    rows = csv.DictReader(io.StringIO(fleet_csv(group_hosts(facts), facts, {"gone": "refused"})))
    assert [(row["host"], row["group"], row["model"], row["state_meltdown"], row["error"]) for row in rows] == [
        ("db2", "1", "'=1+1", "vulnerable", ""),
        ("db1", "2", "Xeon", "mitigated", ""),
        ("gone", "", "", "", "refused"),
    ]
