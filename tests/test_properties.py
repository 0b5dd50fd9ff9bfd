"""Whatever a host prints or a user writes, the parsers give a record or an error that names the cause."""

import contextlib
import shlex

import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labctl.analysis.compare import compare
from labctl.errors import InputError
from labctl.hosts.facts.read import VULNERABILITIES, parse_facts
from labctl.hosts.facts.warnings import host_warnings
from labctl.hosts.login import parse_address
from labctl.hosts.sampler import core_sample, parse_stat
from labctl.hosts.shell import quote
from labctl.model.results import Metric, Run
from labctl.recipe.document import PLAIN_KEYS
from labctl.recipe.loading import load_recipe
from labctl.servers.spec import ServerSpec
from labctl.toggles.kinds.registry import TOGGLES
from labctl.units import parse_duration, parse_size
from labctl.workloads.kinds import KINDS, workload_class

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=HealthCheck)
TEXT = st.text(max_size=12)
SCALARS = st.one_of(TEXT, st.integers(), st.floats(), st.booleans(), st.sampled_from(["5s", "50%", "off", "max", "²"]))
VALUES = st.one_of(SCALARS, st.lists(SCALARS, max_size=2), st.dictionaries(TEXT, SCALARS, max_size=2))


def tables(keys):
    return st.dictionaries(st.sampled_from(sorted(keys)), VALUES, max_size=1)


def lines_of(*keys):
    line = st.tuples(st.sampled_from(keys), st.one_of(TEXT, st.integers().map(str))).map(": ".join)
    return st.lists(st.one_of(line, TEXT)).map("\n".join)


@seeded
@given(
    lines_of(
        "processor", "processor 1", "flags", "Features", "CPU part", "CPU implementer", "physical id", "cpu", "isa"
    ),
    lines_of("MemTotal", "Hugepagesize"),
    TEXT,
)
def test_any_proc_text_gives_facts(cpuinfo, meminfo, text):
    facts = parse_facts({"/proc/cpuinfo": cpuinfo, "/proc/meminfo": meminfo, VULNERABILITIES + "x": text, "@uid": text})
    assert facts.vulnerabilities["x"].text == text
    assert all(host_warnings(facts))


@seeded
@given(*[st.dictionaries(st.integers(0, 3), st.lists(st.integers(0, 2**64), max_size=10))] * 2)
def test_cpu_shares_are_percentages(before, after):
    texts = [
        "\n".join(f"cpu{cpu} {' '.join(map(str, ticks))}" for cpu, ticks in stat.items()) for stat in (before, after)
    ]
    if sample := core_sample(parse_stat(texts[0], 0), parse_stat(texts[1], 1)):
        assert set(sample.cpus) <= before.keys() & after.keys()
        assert max(sample.user + sample.system + sample.irq + sample.iowait + sample.steal) <= 100


@seeded
@given(st.one_of(TEXT, st.from_regex(r"\d{1,400}(\.\d+)? ?[smhdkg]?b?", fullmatch=True)))
def test_durations_and_sizes_are_bounded_or_refused(text):
    for parse in (parse_duration, parse_size):
        with contextlib.suppress(ValueError):
            assert 0 <= parse(text) < 2**200


@seeded
@given(st.one_of(TEXT, st.text("a@:[]-. ;$`%\n", max_size=8)))
def test_address_holds_nothing_that_a_shell_obeys(text):
    with contextlib.suppress(InputError):
        address = parse_address(text)
        assert not set(address.name + (address.user or "")) & set(" \n;$`'\"|&<>()*")
        assert not address.name.startswith("-")


@seeded
@given(st.lists(TEXT.filter(lambda text: "\0" not in text)))
def test_quoted_arguments_survive_a_shell(arguments):
    assert shlex.split(quote(*arguments)) == arguments


@seeded
@given(st.data())
def test_recipe_loads_or_names_its_file(tmp_path, data):
    kind = data.draw(st.sampled_from(KINDS))
    workload = {"kind": kind, **({"run": "true"} if kind == "command" else {})}
    document = {"workloads": [workload], "server": {}, "profiles": {"p": {}}}
    places = [
        (document, PLAIN_KEYS),
        (document["server"], ServerSpec.model_fields),
        (document["profiles"]["p"], TOGGLES),
        *[(workload, ["name", *workload_class(kind).params_type.model_fields])] * 3,
    ]
    table, keys = data.draw(st.sampled_from(places))
    table |= data.draw(tables(keys))
    (tmp_path / "r.toml").write_text(tomli_w.dumps(document))
    try:
        assert load_recipe(str(tmp_path / "r.toml")).cases
    except InputError as error:
        assert "r.toml: " in str(error)


@seeded
@given(st.lists(st.tuples(*[st.floats(-1e150, 1e150)] * 2), min_size=1, max_size=6), st.booleans())
def test_interval_holds_its_estimate(pairs, paired):
    runs = [
        Run("h", "c", name, round if paired else None, metrics={"m": Metric(value, "lower")}, headline="m")
        for round, pair in enumerate(pairs, 1)
        for name, value in zip("ab", pair, strict=True)
    ]
    (result,) = compare(runs, "a")
    assert result.low is None or result.low <= result.relative <= result.high
    assert (result.difference_low is None) == (len(pairs) < 3)
