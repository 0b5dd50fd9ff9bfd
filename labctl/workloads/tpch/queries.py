"""The texts of the 22 queries. They come from DuckDB, so that labctl ships no copy of them."""

import functools
import importlib.metadata
import re

from labctl.errors import RunFailed

INSTALL_ADVICE = "install labctl with its extra `tpch`: pip install '.[tpch]' in its checkout"


def with_checksum(query: str) -> str:
    """Return a query that gives the number of this query's rows and a checksum, which ignores their order."""
    without_semicolon = re.sub(r";(?:\s|--[^\n']*)*+\Z", "", query)
    return f"SELECT count(*), coalesce(sum(hashtext(result::text)), 0) FROM (\n{without_semicolon}\n) AS result"


def has_standard_queries() -> bool:
    """Return True if a DuckDB that includes the queries is installed. From 1.3 on, it would download them."""
    try:
        return importlib.metadata.version("duckdb").startswith(("1.0.", "1.1.", "1.2."))
    except importlib.metadata.PackageNotFoundError:
        return False


def query_name(number: int) -> str:
    """Return the name of a standard query, from `q01` to `q22`."""
    return f"q{number:02}"


def standard_queries(scale: float) -> dict[str, str]:
    """Return the 22 queries for a scale, by name."""
    texts = dict(_read_from_duckdb())
    # The specification divides this share by the scale, and DuckDB's text is for scale 1.
    texts["q11"], replacements = re.subn(r"\b0\.00010*\b", f"{0.0001 / scale:.12f}", texts["q11"])
    if replacements != 1:
        raise RunFailed(f"DuckDB's text of query 11 is not the one that labctl knows; {INSTALL_ADVICE}")
    return texts


@functools.cache
def _read_from_duckdb() -> dict[str, str]:
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        try:
            rows = connection.execute("SELECT query_nr, query FROM tpch_queries() ORDER BY 1").fetchall()
        except duckdb.Error as error:
            raise RunFailed(f"this DuckDB has no TPC-H queries; {INSTALL_ADVICE}") from error
    return {query_name(number): text for number, text in rows}
