"""PostgreSQL servers: those that labctl manages, and the user's existing ones."""
