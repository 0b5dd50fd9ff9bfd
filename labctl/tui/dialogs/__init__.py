"""Questions that open over a screen. Escape cancels each of them, and the safe answer has the focus."""
