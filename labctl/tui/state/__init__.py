"""What the screens show, gathered from the hosts and the history. None of it knows Textual."""
