"""What the screens show, gathered from the hosts and the history. Nothing here uses Textual."""
