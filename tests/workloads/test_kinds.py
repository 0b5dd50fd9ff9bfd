"""The table of workload kinds, and the classes that it names."""

from dataclasses import replace

import pytest

from labctl.model.results import Run
from labctl.model.workload_kinds import WORKLOAD_KINDS, engine_name, workload_kind
from labctl.workloads.kinds import workload_class


@pytest.mark.parametrize("kind", WORKLOAD_KINDS)
def test_each_kind_has_a_class_of_that_kind(kind):
    assert workload_class(kind).kind == kind


def test_the_engine_is_the_product_that_a_run_recorded():
    run = Run("db1", "kv", "as-is", 1, kind="kv")
    assert engine_name(run) == "Valkey"
    assert engine_name(replace(run, params={"server": "Redis 7.0.15"})) == "Redis"
    assert engine_name(replace(run, kind="tpch")) == "derived from TPC-H"
    assert engine_name(replace(run, kind="pgbench", params={"server": "db1"})) is None


def test_an_imported_run_of_an_unknown_kind_gets_a_neutral_description():
    kind = workload_kind("sysbench")
    assert (kind.unit, kind.server, kind.has_generator, kind.engine) == ("a second", None, False, None)
