"""Running servers as a user other than root."""

from collections.abc import Sequence

from labctl.model.facts import Facts

USER = "nobody"
"""Whom servers run as where the login is root."""

# Unlike su and runuser, this leaves no parent between the guard and the server; old hosts lack setpriv.
_DROP = (
    f'($u, $g) = (getpwnam "{USER}")[2, 3]; $u or die "there is no user {USER}\\n"; '
    '$( = $g; $) = "$g $g"; ($<, $>) = ($u, $u); $< == $u && $> == $u && $( == $g or die "setuid: $!\\n"; '
    '$ENV{HOME} = "/nonexistent"; exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\\n"'
)


def unprivileged(facts: Facts, argv: Sequence[str]) -> list[str]:
    """The command, run as `nobody` if the login is root. It keeps its process id."""
    return ["perl", "-e", _DROP, "--", *argv] if facts.uid == 0 else list(argv)
