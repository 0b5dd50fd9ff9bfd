"""The records that all other packages share."""
