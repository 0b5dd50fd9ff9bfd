"""The eight tables, generated on the controller by tpchgen-cli and streamed into the server."""

import asyncio
import contextlib
import os
import shutil
import sysconfig
from collections.abc import AsyncIterator, Callable

from labctl.errors import RunFailed
from labctl.servers.postgres.endpoint import Connection
from labctl.text import last_lines

_MONEY = "numeric(15, 2)"
_TABLES = {
    "region": ("r_regionkey int, r_name char(25), r_comment varchar(152)", "r_regionkey"),
    "nation": ("n_nationkey int, n_name char(25), n_regionkey int, n_comment varchar(152)", "n_nationkey"),
    "supplier": (
        "s_suppkey int, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15), "
        f"s_acctbal {_MONEY}, s_comment varchar(101)",
        "s_suppkey",
    ),
    "customer": (
        "c_custkey int, c_name varchar(25), c_address varchar(40), c_nationkey int, c_phone char(15), "
        f"c_acctbal {_MONEY}, c_mktsegment char(10), c_comment varchar(117)",
        "c_custkey",
    ),
    "part": (
        "p_partkey int, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25), p_size int, "
        f"p_container char(10), p_retailprice {_MONEY}, p_comment varchar(23)",
        "p_partkey",
    ),
    "partsupp": (
        f"ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost {_MONEY}, ps_comment varchar(199)",
        "ps_partkey, ps_suppkey",
    ),
    "orders": (
        f"o_orderkey int8, o_custkey int, o_orderstatus char(1), o_totalprice {_MONEY}, o_orderdate date, "
        "o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79)",
        "o_orderkey",
    ),
    "lineitem": (
        f"l_orderkey int8, l_partkey int, l_suppkey int, l_linenumber int, l_quantity {_MONEY}, "
        f"l_extendedprice {_MONEY}, l_discount {_MONEY}, l_tax {_MONEY}, l_returnflag char(1), l_linestatus char(1), "
        "l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10), "
        "l_comment varchar(44)",
        "l_orderkey, l_linenumber",
    ),
}
# Without it, queries 17 and 20 scan lineitem once for each row.
_INDEX = "CREATE INDEX ON lineitem (l_partkey, l_suppkey)"
_CSV_BYTES = 1.1e9  # for each unit of scale


def generator() -> str | None:
    """Beside labctl's own program, where a tool installer keeps it out of PATH; else in PATH."""
    return shutil.which("tpchgen-cli", path=f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ.get('PATH', '')}")


async def load(connection: Connection, scale: float, deadline_s: float, progress: Callable[[float], None]) -> None:
    sent = 0

    async def counted(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        nonlocal sent
        async for chunk in chunks:
            sent += len(chunk)
            progress(0.7 * min(1, sent / (scale * _CSV_BYTES)))  # the rest is keys and vacuum
            yield chunk

    for table, (columns, key) in _TABLES.items():
        # An analyze in mid-experiment could change the plans.
        await connection.execute(f"CREATE TABLE {table} ({columns}) WITH (autovacuum_enabled = off)")
        async with _generated(table, scale) as chunks:
            await connection.copy_to_table(table, source=counted(chunks), format="csv", header=True, timeout=deadline_s)
        await connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})", timeout=deadline_s)
    await connection.execute(_INDEX, timeout=deadline_s)
    await connection.execute(f"VACUUM (FREEZE, ANALYZE) {', '.join(_TABLES)}", timeout=deadline_s)


@contextlib.asynccontextmanager
async def _generated(table: str, scale: float) -> AsyncIterator[AsyncIterator[bytes]]:
    """Raises RunFailed at the end unless the table was whole."""
    pipe, arguments = asyncio.subprocess.PIPE, ("csv", "--quiet", "--stdout", "-s", str(scale), "-T", table)
    process = await asyncio.create_subprocess_exec(
        generator() or "tpchgen-cli", *arguments, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )

    async def chunks() -> AsyncIterator[bytes]:
        while process.stdout and (chunk := await process.stdout.read(1 << 18)):
            yield chunk

    try:
        yield chunks()
        _, complaint = await process.communicate()
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        raise
    if process.returncode:
        raise RunFailed(f"tpchgen-cli failed ({process.returncode}): {last_lines(complaint.decode(errors='replace'))}")
