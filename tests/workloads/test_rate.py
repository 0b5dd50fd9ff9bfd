"""The `rate` parameter of pgbench and kv, and the key under which kv saves its peak."""

import pytest
from pydantic import ValidationError

from labctl.servers.spec import ServerSpec
from labctl.workloads.kv.params import KvParams
from labctl.workloads.kv.peak import peak_key
from labctl.workloads.pgbench.params import PgbenchParams
from labctl.workloads.rate import peak_share, rate_at_share

BOTH = pytest.mark.parametrize("params_type", [PgbenchParams, KvParams])


def assert_rate(params_type, written, expected):
    params = params_type(rate=written)
    assert (params.rate, type(params.rate)) == (expected, type(expected))
    assert params_type(**params.model_dump(mode="json")) == params


@BOTH
@pytest.mark.parametrize(
    ("written", "expected"),
    [(5000, 5000), ("5000", 5000), ("5k", 5000), ("2.5k", 2500), (" 1.001 K ", 1001), ("100 %", "100%")],
)
def test_a_rate_is_a_number_or_a_share(params_type, written, expected):
    assert_rate(params_type, written, expected)


@pytest.mark.parametrize(("written", "expected"), [("MAX", "max"), ("0.50%", "0.5%"), ("100.0%", "100%"), (12.6, 13)])
def test_kv_takes_max_and_shortens_its_rates(written, expected):
    assert_rate(KvParams, written, expected)


@pytest.mark.parametrize("written", ["0.50%", 12.6])
def test_pgbench_leaves_its_rates_as_written(written):
    assert_rate(PgbenchParams, written, written)


@BOTH
@pytest.mark.parametrize("written", [0, -1, "0%", "150%", "fast", "5,000", True, float("nan"), 10**12, "200000k"])
def test_a_bad_rate_is_refused(params_type, written):
    with pytest.raises(ValidationError, match="is not a rate"):
        params_type(rate=written)


def test_a_share_of_the_peak_is_at_least_one_a_second():
    assert [peak_share(rate) for rate in ("25%", "max", 25, None)] == [0.25, None, None, None]
    assert (rate_at_share(1000, 0.25), rate_at_share(10, 0.01)) == (250, 1)


ALL_LOAD_KEYS = {
    "read_percent": 50,
    "keys": 5000,
    "value_size": "2kB",
    "clients": 8,
    "processes": 2,
    "transport": "tcp",
    "generator_cpus": "1-2",
    "python": "/opt/pythön/bin/python3",
}
KEYS_OUTSIDE_THE_PEAK = {"rate": "20%", "arrivals": "poisson", "warmup": 1, "duration": 2, "timeout": 3}
MANAGED_SERVER = {
    "programs": "/opt/valkey/bin",
    "version": "8.1",
    "data_dir": "/mnt/größe",
    "cpus": "0",
    "settings": {"io-threads": 4, "appendonly": True, "save": "", "x": 1e-7},
    "listen": "10.0.0.5",
    "port": 7000,
}
EXISTING_SERVER = {"address": "db1:6379", "user": "bench", "restart": 'sudo -n systemctl restart "valkey"\n'}


@pytest.mark.parametrize(
    ("params", "server", "key"),
    [
        ({}, {}, "kv peak 5ea06af8a971"),
        (KEYS_OUTSIDE_THE_PEAK, {}, "kv peak 5ea06af8a971"),
        (ALL_LOAD_KEYS, MANAGED_SERVER, "kv peak 3b64c83e169b"),
        ({}, EXISTING_SERVER, "kv peak d41175b50ad7"),
    ],
)
def test_the_peak_key_is_the_one_in_released_histories(params, server, key):
    """The expected keys were made by commit 4b4f686. Never change them."""
    assert peak_key(KvParams(**params), ServerSpec(**server)) == key


def test_every_recipe_key_is_in_the_peak_key_or_left_out_on_purpose():
    """For a new recipe key, decide whether it can change the peak, and add it to `peak_key` and to a table above."""
    assert set(KvParams.model_fields) == {*ALL_LOAD_KEYS, *KEYS_OUTSIDE_THE_PEAK, "slo", "steps"}
    only_for_postgres = ("dump", "database", "template")
    assert set(ServerSpec.model_fields) == {*MANAGED_SERVER, *EXISTING_SERVER, *only_for_postgres}
