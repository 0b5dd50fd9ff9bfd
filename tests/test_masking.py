"""Which variables are secrets, and masking them."""

import shlex

import pytest

from labctl.masking import Secrets, mask_assignments, mask_command, masked_env


@pytest.mark.parametrize(
    "name",
    [
        "DB_PASSWORD",
        "PGPASSWORD",
        "MYSQL_PWD",
        "db_pass",
        "SYSDBA_PASSWD",
        "API_KEY",
        "GH_TOKEN",
        "REDISCLI_AUTH",
        "SECRET_KEY_2",
    ],
)
def test_a_secret_is_known_by_its_name(name):
    assert masked_env({name: 1234}) == {name: "***"}


@pytest.mark.parametrize(
    "name", ["KEYS", "KEY_SIZE", "PASSES", "PGPASSFILE", "TOKEN_FILE", "MAX_TOKENS", "PWD", "BYPASS", "AUTHOR"]
)
def test_other_variables_are_shown(name):
    assert masked_env({name: 1234}) == {name: 1234}


@pytest.mark.parametrize(
    "value",
    ["postgres://me:{}@db/x", "redis://:{}@db", "scott/{}@orcl", "host=db password={} port=1", "Pwd={};Uid=me"],
)
def test_a_password_within_a_value_is_masked(value):
    env = {"TARGET": value.format("abc123")}
    assert masked_env(env) == {"TARGET": value.format("***")}
    assert Secrets([env]).mask("wrong: abc123") == "wrong: ***"
    command = mask_command(shlex.join(["labctl", "run", "--set", f'env={{TARGET="{env["TARGET"]}"}}']))
    assert shlex.split(command)[-1] == f'env={{TARGET="{value.format("***")}"}}'


@pytest.mark.parametrize("value", ['"a, \\"b} c"', "'a, b}'", "1_000", "bare words", "'''it's'''"])
def test_an_assignment_is_masked_however_its_value_is_written(value):
    assert mask_assignments(f'env = {{ "A_PASS" = {value}, B = "x" }}') == 'env = { "A_PASS" = "***", B = "x" }'


def test_a_secret_is_masked_when_it_is_quoted_or_spans_lines():
    secrets = Secrets([{"A_PASS": "it's mine", "A_KEY": "first line\nsecond line", "PIN": 12}])
    assert secrets.mask(shlex.quote("it's mine")) == "'***'"
    assert secrets.mask("at: second line") == "at: ***"
    assert secrets.mask("PIN=12 in round 12") == "*** in round 12"
