"""The SQLite history: the only channel between a worker and anyone watching."""
