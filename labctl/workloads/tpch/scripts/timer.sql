-- Run a query that returns a row count and a checksum, and return those with the time that it took.
-- Timing it inside the server leaves out the network between the server and labctl.
--
-- The function is stored with each data set, which other releases of labctl may use, so keep its name and results.
CREATE FUNCTION labctl_time(query text, OUT seconds float8, OUT row_count int8, OUT checksum numeric)
LANGUAGE plpgsql AS $$
DECLARE
  began timestamptz := clock_timestamp();
BEGIN
  EXECUTE query INTO row_count, checksum;
  seconds := extract(epoch FROM clock_timestamp() - began);
END $$;
