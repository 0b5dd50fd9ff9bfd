"""The query texts, which labctl holds no copy of, and how one is timed."""

import functools
import importlib.metadata
import re

from labctl.errors import RunFailed

EXTRA = "install labctl with its extra `tpch`: pip install '.[tpch]' in its checkout"

# Timed inside the server, so that the link to the controller is no part of it. The checksum ignores the rows' order.
TIMER = """
CREATE FUNCTION labctl_time(query text, OUT seconds float8, OUT row_count int8, OUT checksum numeric)
LANGUAGE plpgsql AS $$
DECLARE began timestamptz := clock_timestamp();
BEGIN
  EXECUTE query INTO row_count, checksum;
  seconds := extract(epoch FROM clock_timestamp() - began);
END $$
"""


def counting(text: str) -> str:
    """The query, made to give the number of its rows and their checksum."""
    body = re.sub(r";(?:\s|--[^\n']*)*+\Z", "", text)
    return f"SELECT count(*), coalesce(sum(hashtext(result::text)), 0) FROM (\n{body}\n) AS result"


def has_standard_texts() -> bool:
    """From 1.3 on, DuckDB would download them."""
    try:
        return importlib.metadata.version("duckdb").startswith(("1.0.", "1.1.", "1.2."))
    except importlib.metadata.PackageNotFoundError:
        return False


def standard(scale: float) -> dict[str, str]:
    """By name, from `q01` to `q22`."""
    texts = dict(_from_duckdb())
    # The specification divides this share by the scale; DuckDB's text is that for scale 1.
    texts["q11"], changed = re.subn(r"\b0\.00010*\b", f"{0.0001 / scale:.12f}", texts["q11"])
    if changed != 1:
        raise RunFailed(f"DuckDB's text of query 11 is not the one that labctl knows; {EXTRA}")
    return texts


@functools.cache
def _from_duckdb() -> dict[str, str]:
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        try:
            rows = connection.execute("SELECT query_nr, query FROM tpch_queries() ORDER BY 1").fetchall()
        except duckdb.Error as error:
            raise RunFailed(f"this DuckDB has no TPC-H queries; {EXTRA}") from error
    return {f"q{number:02}": text for number, text in rows}
