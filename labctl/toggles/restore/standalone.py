"""Joining script files into one file that runs on a host without labctl."""


def standalone_script(main_part: str, *other_parts: str) -> str:
    """Return one script: the part with the header and the function `main`, the other parts, and a call of `main`.

    The call comes last, so the shell has read the whole file before it does anything.
    """
    parts = [part.replace("# shellcheck shell=sh\n", "") for part in (main_part, *other_parts)]
    return "\n".join([*parts, 'main "$@"\n'])
