"""The parts of `kv` that need no server."""

import ast
import io
import random
import sys
import zipfile

import pytest
from pydantic import ValidationError

from labctl.errors import RunFailed
from labctl.model.facts import Facts
from labctl.servers.spec import ServerSpec
from labctl.workloads.kv.driver import build_archive
from labctl.workloads.kv.generator.histogram import Histogram
from labctl.workloads.kv.metrics import build_metrics, build_warnings
from labctl.workloads.kv.params import KvParams
from labctl.workloads.kv.workload import KvWorkload

GOOD_RESULT = {
    "answered": 50_000,
    "queued": 0,
    "unsent": 1,
    "cpu_percent": 20,
    "latency_us": {"p50": 40},
    "lag_us": {"p50": 2},
}


def test_merged_histograms_give_the_percentiles_of_all_their_values():
    draw, merged, values = random.Random(1), Histogram(), []
    for centre in (-11, -9, -2):
        part = Histogram()
        for _ in range(10_000):
            values.append(draw.lognormvariate(centre, 0.5))
            part.add(values[-1])
        merged.merge(part)
    values.sort()
    for percent in (1, 50, 95, 99, 99.9):
        assert merged.percentile_us(percent) == pytest.approx(values[round(300 * percent) - 1] * 1e6, rel=0.006)
    assert merged.mean_us() == pytest.approx(sum(values) / len(values) * 1e6)


def test_the_generator_needs_only_python_3_6():
    with zipfile.ZipFile(io.BytesIO(build_archive())) as bundle:
        trees = [ast.parse(bundle.read(name), feature_version=(3, 6)) for name in bundle.namelist()]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    later = {"__future__", "dataclasses", "contextvars", "tomllib"}
    assert {name.partition(".")[0] for name in imported} - (sys.stdlib_module_names - later) == {"generator"}
    evaluated = [node.annotation for node in nodes if isinstance(node, ast.arg)]
    evaluated += [node.returns for node in nodes if isinstance(node, ast.FunctionDef)]
    evaluated += [
        getattr(member, "annotation", None) for node in nodes if isinstance(node, ast.ClassDef) for member in node.body
    ]
    for node in (node for annotation in filter(None, evaluated) for node in ast.walk(annotation)):
        assert not isinstance(node, ast.BinOp), ast.unparse(node)
        assert not isinstance(node, ast.Subscript) or ast.unparse(node)[0].isupper(), ast.unparse(node)


def test_processes_follow_the_rate_as_far_as_cpus_and_clients_allow():
    assert [KvParams().processes_for(rate, 8) for rate in (5000, 40_000, 10**6, None)] == [1, 3, 8, 4]
    assert KvParams(clients=2).processes_for(10**6, 8) == 2
    assert KvParams(clients=1200).processes_for(100, 1) == 3
    assert KvParams(processes=5).processes_for(100, 1) == 5
    with pytest.raises(ValidationError, match="each process needs"):
        KvParams(processes=5, clients=4)


@pytest.mark.parametrize(
    ("change", "rate", "expected"),
    [
        ({}, 5000, []),
        ({"answered": 40_000, "unsent": 10_000, "queued": 39_000}, 5000, ["4,000 of 5,000"]),
        ({"queued": 10_000}, 5000, ["20% of the requests waited"]),
        ({"cpu_percent": 97}, 5000, ["saturated"]),
        ({"lag_us": {"p50": 30}}, 5000, ["sent late"]),
        ({"cpu_percent": 97}, None, ["peak may be its own"]),
        ({}, None, []),
    ],
)
def test_each_problem_in_a_result_gets_its_warning(change, rate, expected):
    for warning, phrase in zip(build_warnings(GOOD_RESULT | change, 10, rate), expected, strict=True):
        assert phrase in warning


def test_a_run_without_answers_fails():
    with pytest.raises(RunFailed, match="no request was answered"):
        build_metrics(GOOD_RESULT | {"answered": 0}, 10, at_peak=False)


@pytest.mark.parametrize(
    ("keys", "server", "flags", "refusal"),
    [
        ({"keys": 10**8}, {}, {}, "of memory"),
        ({"transport": "socket"}, {}, {"load_host": True}, "can't use a socket"),
        ({"transport": "tcp"}, {"address": "/run/valkey.sock"}, {}, "remove `transport`"),
        ({}, {"address": "localhost:6379"}, {"load_host": True}, "a load host can't reach"),
        ({}, {"address": "db1:6379"}, {"process_toggles": True}, "labctl's own server"),
        ({}, {"settings": {"Protected_Mode": False}}, {}, "'protected-mode'"),
        ({}, {"settings": {"hz 10\nport": 1}}, {}, "not the name of"),
    ],
)
def test_a_case_that_cannot_work_is_refused(keys, server, flags, refusal):
    flags = {"process_toggles": False, "load_host": False} | flags
    requirements = KvWorkload.requirements(KvParams(**keys), ServerSpec(**server), Facts(memory_bytes=2**34), **flags)
    assert len(requirements.refusals) == 1
    assert refusal in requirements.refusals[0]


def test_only_a_share_of_the_peak_takes_time_to_calibrate():
    def requirements_at(rate):
        return KvWorkload.requirements(KvParams(rate=rate), ServerSpec(), Facts(), process_toggles=True, load_host=True)

    assert [requirements_at(rate).calibration_seconds > 0 for rate in ("50%", "max", 5000)] == [True, False, False]
    assert not requirements_at("50%").refusals
