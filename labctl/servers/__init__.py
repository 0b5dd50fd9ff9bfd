"""Installing, starting and connecting to PostgreSQL and Valkey on a host."""
