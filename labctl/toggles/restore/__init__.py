"""Getting a changed host back as it was found: the record on the host, its undo script, its lease, and the restore."""
