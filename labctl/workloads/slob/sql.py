"""The tables, and the loop that visits them."""

from dataclasses import dataclass

SESSION = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "max_parallel_workers_per_gather": "0",
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
}
"""A plain index scan, planned once: planning asks the kernel for the size of each file."""

_MARK = "labctl-slice"

# pg_stat_database stands still during a call, so the loop reads its own backend's counters. It tells of each slice
# in a message, which leaves no gap for the link's round trip, and which ends the backend if labctl is gone.
PROCEDURE = f"""
CREATE PROCEDURE slob.visit(size int, work_unit int, update_percent float8, slices int) LANGUAGE plpgsql AS $$
DECLARE
  heap oid := 'blocks'::regclass;
  keys oid := 'blocks_pkey'::regclass;
  began timestamptz := clock_timestamp();
  ended timestamptz;
  due timestamptz;
  low int;
  passes int8; fetched int8; hit int8; total int8;
BEGIN
  FOR n IN 1..slices LOOP
    fetched := pg_stat_get_xact_blocks_fetched(heap) + pg_stat_get_xact_blocks_fetched(keys);
    hit := pg_stat_get_xact_blocks_hit(heap) + pg_stat_get_xact_blocks_hit(keys);
    passes := 0;
    due := began + interval '1 second';
    LOOP
      low := 1 + floor(random() * (size - work_unit + 1));
      IF update_percent > 0 AND random() * 100 < update_percent THEN
        UPDATE blocks SET visits = visits + 1 WHERE id BETWEEN low AND low + work_unit - 1;
        COMMIT;
      ELSE
        SELECT count(visits) INTO total FROM blocks WHERE id BETWEEN low AND low + work_unit - 1;
      END IF;
      passes := passes + 1;
      ended := clock_timestamp();
      EXIT WHEN ended >= due;
    END LOOP;
    RAISE INFO '{_MARK} % % % %', extract(epoch FROM ended - began), passes,
      pg_stat_get_xact_blocks_fetched(heap) + pg_stat_get_xact_blocks_fetched(keys) - fetched,
      pg_stat_get_xact_blocks_hit(heap) + pg_stat_get_xact_blocks_hit(keys) - hit;
    COMMIT;
    began := ended;
  END LOOP;
END $$
"""


def schema(client: int) -> str:
    return f"client{client + 1}"


def table(client: int, blocks: int) -> str:
    """One row fills a block's tenth, so each has a block to itself. They lie in no order, but always the same."""
    name = f"{schema(client)}.blocks"
    return f"""
CREATE SCHEMA {schema(client)};
CREATE TABLE {name} (id int NOT NULL, visits int8, padding text) WITH (fillfactor = 10);
INSERT INTO {name} SELECT id, 0, repeat('x', 600)
  FROM (SELECT id FROM generate_series(1, {blocks:d}) AS id ORDER BY hashint4(id), id) AS shuffled;
ALTER TABLE {name} ADD PRIMARY KEY (id)
"""


def call(blocks: int, work_unit: int, update_percent: float, slices: int) -> str:
    return f"CALL slob.visit({blocks:d}, {work_unit:d}, {update_percent:g}, {slices:d})"


@dataclass(frozen=True)
class ClientStats:
    """About a second of one client, or the sum of several."""

    seconds: float = 0
    passes: int = 0
    logical: int = 0
    physical: int = 0
    """Not found in shared buffers."""

    def __add__(self, other: "ClientStats") -> "ClientStats":
        return ClientStats(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def parse_client_stats(message: str) -> ClientStats | None:
    match message.split():
        case [mark, seconds, passes, fetched, hit] if mark == _MARK:
            return ClientStats(float(seconds), int(passes), int(fetched), int(fetched) - int(hit))
    return None
