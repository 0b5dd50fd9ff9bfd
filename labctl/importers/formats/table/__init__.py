"""CSV and JSON tables, including labctl's own exports."""
