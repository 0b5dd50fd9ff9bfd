"""Recipes: TOML, with the user's overrides, to validated cases and profiles."""
