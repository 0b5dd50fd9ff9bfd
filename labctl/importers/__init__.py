"""Other people's results, and labctl's own exports, into the history. A silent misread is the worst fault here."""
