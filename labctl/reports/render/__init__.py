"""Drawing blocks as text, Markdown or HTML."""
