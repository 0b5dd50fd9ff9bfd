import json

import pytest

from labctl.errors import InputError
from labctl.hosts.facts.read import VULNERABILITIES, parse_facts, read_sysroot
from labctl.hosts.facts.warnings import host_warnings
from labctl.model.facts import Facts, classify


def x86_facts(flags, cmdline="", **vulnerabilities):
    cpuinfo = f"processor\t: 0\nvendor_id: GenuineIntel\nmodel name:   Some  Xeon\nflags: lm {flags}\nvmx flags: ept\n"
    files = {"/proc/cpuinfo": cpuinfo, "/proc/cmdline": cmdline}
    return parse_facts(files | {VULNERABILITIES + name: text for name, text in vulnerabilities.items()})


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Not affected", "not_affected"),
        ("KVM: Mitigation: VMX unsupported", "mitigated"),
        ("Unknown: Dependent on hypervisor status", "unknown"),
        ("Mitigation: Clear CPU buffers; SMT vulnerable", "partial"),
        ("Mitigation: AVX disabled, no microcode", "mitigated"),
        ("Processor vulnerable", "vulnerable"),
        ("Words of a future kernel", "unknown"),
        ("", "unknown"),
    ],
)
def test_status_text_is_classified(text, state):
    assert classify(text) == state


def test_every_captured_status_text(corpus):
    lines = (corpus / "vulnerability-strings.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")][1:]
    assert len(rows) > 200
    assert [row for row in rows if classify(row[1]) != row[2]] == []


def test_file_with_a_new_name_is_kept_and_the_worst_comes_first():
    facts = x86_facts("", meltdown="Not affected", zz_new="Vulnerable: no cure")
    assert [(name, report.state, report.text) for name, report in facts.vulnerabilities.items()] == [
        ("zz_new", "vulnerable", "Vulnerable: no cure"),
        ("meltdown", "not_affected", "Not affected"),
    ]


def test_x86_and_its_round_trip_through_json():
    facts = x86_facts("pcid", "ro", meltdown="Mitigation: PTI")
    assert (facts.arch, facts.model, facts.cpus, set(facts.flags)) == ("x86_64", "Some Xeon", 1, {"lm", "pcid"})
    assert Facts.from_json(json.loads(json.dumps(facts.to_json()))) == facts


S390 = """vendor_id       : IBM/S390
# processors    : 2
processor 1: version = FF,  machine = 2964
processor 3: version = FF,  machine = 2964

cpu number      : 1

cpu number      : 3
"""


@pytest.mark.parametrize(
    ("cpuinfo", "arch", "cpus"),
    [
        ("processor: 0\nFeatures: asimd\nCPU implementer: 0x41\nCPU part: 0xd0c\n", "aarch64", 1),
        (S390, "s390x", 2),
        ("processor: 0\nhart: 2\nisa: rv64imafdc\n", "riscv64", 1),
        ("processor: 0\ncpu: POWER9\n\nprocessor: 4\ncpu: POWER9\n\ntimebase: 5\nmodel: IBM\n", "ppc64", 2),
    ],
)
def test_other_architectures(cpuinfo, arch, cpus):
    facts = parse_facts({"/proc/cpuinfo": cpuinfo})
    assert (facts.arch, facts.cpus) == (arch, cpus)
    assert facts.model


@pytest.mark.parametrize(
    ("name", "arch", "model", "cpus", "vulnerabilities"),
    [
        ("amd-epyc-7451-96", "x86_64", "EPYC 7451", 96, 5),
        ("amd-opteron-6276-64", "x86_64", "6276", 64, 0),
        ("arm64-gb10-20", "aarch64", "Cortex-X925", 20, 19),
        ("arm64-server-128", "aarch64", "Kunpeng-920", 128, 0),
        ("intel-raptorlake-hybrid-20", "x86_64", "i7-1370P", 20, 0),
        ("intel-skylake-rhel7-32", "x86_64", "Silver 4108", 32, 0),
        ("intel-tigerlake-8", "x86_64", "i7-1165G7", 8, 11),
        ("intel-xeon-netburst-16", "x86_64", "Xeon(TM) CPU 2.60GHz", 16, 0),
        ("ppc64-power7-256", "ppc64", "POWER7", 256, 0),
        ("qemu-haswell-pti", "x86_64", "Haswell", 1, 17),
        ("riscv64-milkv-pioneer-64", "riscv64", "rv64", 64, 0),
        ("s390-guest-2", "s390x", "2964", 2, 5),
        ("s390-lpar-offline-17", "s390x", "2817", 17, 0),
    ],
)
def test_captured_machines(corpus, name, arch, model, cpus, vulnerabilities):
    facts = read_sysroot(corpus / "hosts" / name)
    assert (facts.arch, facts.cpus, len(facts.vulnerabilities)) == (arch, cpus, vulnerabilities)
    assert model in facts.model


def test_missing_files_mean_unknown_but_a_wrong_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="neither proc/ nor sys/"):
        read_sysroot(tmp_path)
    (tmp_path / "proc").mkdir()
    assert read_sysroot(tmp_path) == Facts()


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (x86_facts("pti pcid invpcid"), None),
        (x86_facts("pti"), "without PCID"),
        (x86_facts("pti", "ro nopcid"), "`nopcid` is set"),
        (x86_facts("pcid", meltdown="Mitigation: PTI"), "without INVPCID"),
        (x86_facts("", mds="Vulnerable: Clear CPU buffers attempted, no microcode"), "update the microcode"),
        (x86_facts("hypervisor"), "hypervisor's mitigations"),
    ],
)
def test_each_problem_gives_one_warning(facts, expected):
    warnings = host_warnings(facts)
    assert len(warnings) == bool(expected)
    assert all(expected in text for text in warnings)
