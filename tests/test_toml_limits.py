"""TOML that would take the parser minutes or gigabytes is refused before it is parsed."""

import contextlib
import tomllib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from labctl.errors import InputError
from labctl.files import parse_toml
from labctl.recipe.loading import load_recipe
from tests.test_properties import seeded

DEEP = "a." * 20_000 + "a"


@pytest.mark.parametrize(
    "text",
    [
        f"{DEEP} = 1",
        f"[{DEEP}]",
        f"[[{DEEP}]]",
        f"x = {{ {DEEP} = 1 }}",
        '"a\\"" . \'#\'\t.' * 20_000 + "a = 1",
        f"x = '''\n\"\"\"''''' # '\n{DEEP} = 1",
    ],
    ids=["key", "table", "array", "inline", "quoted", "after a string"],
)
def test_a_deep_key_is_refused_without_parsing(text, monkeypatch):
    monkeypatch.delattr(tomllib, "loads")
    with pytest.raises(InputError, match="nested more than 12 deep"):
        parse_toml(text, "r.toml")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (f"server={{{DEEP}=1}}", "nested more"),
        ("server." + "postgres." * 5000 + "port=1", "nested more"),
        ("toggles.a=" + "{a=" * 5000 + "1" + "}" * 5000, "nested more"),
        ("clients=[0x" + "f" * 9000 + "]", "more than 100 digits"),
    ],
    ids=["value", "key", "tables", "number"],
)
def test_set_has_the_same_limits(setting, message):
    with pytest.raises(InputError, match=message):
        load_recipe("syscall", settings=[setting])


def test_text_with_many_dots_can_be_set():
    assert load_recipe("syscall", settings=[f"variant={DEEP}"]).cases[0].params.variant == DEEP


FRAGMENTS = st.lists(st.sampled_from(["a." * 13 + "a", *"\"'\\#\n =[]{},1", '"""', "'''"]), max_size=8).map("".join)


@seeded
@given(st.dictionaries(FRAGMENTS, FRAGMENTS, max_size=3), st.booleans())
def test_dots_in_strings_are_not_taken_for_a_deep_key(document, multiline):
    assert parse_toml(tomli_w.dumps(document, multiline_strings=multiline), "r.toml") == document


@seeded
@given(st.sampled_from(["variant", "env", "clients", "server.settings", "toggles.pti", "rounds"]), FRAGMENTS)
def test_any_setting_loads_or_is_refused(key, value):
    with contextlib.suppress(InputError):
        assert load_recipe("syscall", settings=[f"{key}={value}"]).cases
