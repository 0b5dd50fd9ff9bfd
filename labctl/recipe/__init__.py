"""Loading recipes: from a TOML file and the user's overrides to validated cases and profiles."""
