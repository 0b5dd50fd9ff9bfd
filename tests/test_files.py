"""Decoding recipes, layouts and scripts."""

import pytest

from labctl import paths
from labctl.errors import InputError
from labctl.files import TOML_LIMIT, read_text, read_toml

RECIPE = 'name = "größe"\nrun = "touch größe €"\n'
SHIPPED = (paths.shipped("recipes") / "kv.toml").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_unicode_is_read_with_any_line_end(tmp_path, encoding, line_end):
    (tmp_path / "r.toml").write_bytes(RECIPE.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "r.toml", TOML_LIMIT) == RECIPE


@pytest.mark.parametrize("padding", [b"", b" "], ids=["as it is", "one byte longer"])
@pytest.mark.parametrize(
    "start", [RECIPE, "a = 1\r\n", "\ufeffa = 1\n", SHIPPED], ids=["letters", "CRLF", "mark", "kv"]
)
def test_stray_byte_is_refused_with_its_line(tmp_path, start, padding):
    """With an even length, the bytes would also decode as UTF-16."""
    (tmp_path / "r.toml").write_bytes(start.encode() + b"# caf\xe9\n" + padding)
    with pytest.raises(InputError, match=rf"r\.toml, line {len(start.splitlines()) + 1}: not valid UTF-8; save"):
        read_toml(tmp_path / "r.toml")


def test_windows_1252_is_refused(tmp_path):
    (tmp_path / "r.toml").write_bytes(RECIPE.encode("cp1252"))
    with pytest.raises(InputError, match="line 1: not valid UTF-8"):
        read_toml(tmp_path / "r.toml")


def test_empty_file_is_empty_text(tmp_path):
    (tmp_path / "r.toml").touch()
    assert read_toml(tmp_path / "r.toml") == {}
