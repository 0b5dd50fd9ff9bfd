"""What the CSV and JSON formats share: rows of named cells, and turning them into runs."""
