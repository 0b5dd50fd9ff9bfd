-- The loop of one slob client. It reads or updates random ranges of the table "blocks" in the client's search_path.
--
--   size            the rows in the table, one to a block
--   work_unit       the rows in one pass
--   update_percent  the share of passes that update and commit
--   seconds         how long to run
--
-- After each second it sends a message: "labctl-slice SECONDS PASSES BLOCKS_FETCHED BLOCKS_HIT". Messages leave no
-- pause for a round trip to labctl, and sending one ends the backend if labctl is gone. The counts are the backend's
-- own, because pg_stat_database is not updated during a call.
--
-- The procedure is stored with each data set, which other releases of labctl may use. So its name, the order of its
-- arguments and its message must stay as they are.
CREATE SCHEMA slob;

CREATE PROCEDURE slob.visit(size int, work_unit int, update_percent float8, seconds int) LANGUAGE plpgsql AS $$
DECLARE
  heap oid := 'blocks'::regclass;
  keys oid := 'blocks_pkey'::regclass;
  began timestamptz := clock_timestamp();
  ended timestamptz;
  due timestamptz;
  low int;
  passes int8;
  fetched int8;
  hit int8;
  total int8;
BEGIN
  FOR n IN 1..seconds LOOP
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
    RAISE INFO 'labctl-slice % % % %', extract(epoch FROM ended - began), passes,
      pg_stat_get_xact_blocks_fetched(heap) + pg_stat_get_xact_blocks_fetched(keys) - fetched,
      pg_stat_get_xact_blocks_hit(heap) + pg_stat_get_xact_blocks_hit(keys) - hit;
    COMMIT;
    began := ended;
  END LOOP;
END $$;
