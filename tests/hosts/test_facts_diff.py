from dataclasses import fields, replace

from labctl.model.facts import FactChange, Facts, Vulnerability, diff


def with_vulnerabilities(**texts):
    return Facts(vulnerabilities={name: Vulnerability.from_text(text) for name, text in texts.items()})


def test_json_has_a_key_for_every_field_and_tolerates_other_releases():
    assert list(Facts().to_json()) == [field.name for field in fields(Facts)]
    assert Facts.from_json({"kernel": "6.1", "from_a_later_release": 1}) == Facts(kernel="6.1")


def test_only_the_named_facts_are_compared_in_their_order():
    before = Facts(kernel="6.1", smt="on", cpus=8, turbo=True)
    after = replace(before, kernel="6.2", cpus=4, turbo=False)
    assert diff(before, after, ["turbo", "smt", "kernel"]) == [
        FactChange("turbo", True, False),
        FactChange("kernel", "6.1", "6.2"),
    ]


def test_a_fact_that_one_side_lacks_can_be_skipped():
    known = replace(with_vulnerabilities(mds="Vulnerable"), hugepages=0)
    names = ["hugepages", "vulnerabilities"]
    assert diff(known, Facts(), names) == [FactChange("hugepages", 0, None), FactChange("mds", "Vulnerable", None)]
    assert diff(known, Facts(), names, skip_unknown=True) == []


def test_vulnerabilities_are_compared_by_text_or_by_state():
    before = with_vulnerabilities(spectre_v2="Mitigation: IBRS")
    after = with_vulnerabilities(spectre_v2="Mitigation: Retpolines", mds="Vulnerable")
    assert diff(before, after, ["vulnerabilities"], skip_unknown=True) == [
        FactChange("spectre_v2", "Mitigation: IBRS", "Mitigation: Retpolines"),
        FactChange("mds", None, "Vulnerable"),
    ]
    assert diff(before, after, ["vulnerability_states"]) == [FactChange("mds", None, "vulnerable")]


def test_kernel_parameters_leave_out_what_the_boot_loader_adds():
    booted = Facts(cmdline="BOOT_IMAGE=/vmlinuz ro initrd=/initrd.img")
    assert diff(booted, Facts(cmdline="ro"), ["kernel_parameters"]) == []
    assert diff(booted, Facts(cmdline="ro nopti"), ["kernel_parameters"]) == [
        FactChange("kernel_parameters", "ro", "ro nopti")
    ]
