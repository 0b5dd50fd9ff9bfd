"""labctl on a pseudo-terminal, as a person would type at it."""

import os
import pty
import select
import subprocess
import time

from tests.support.processes import LABCTL


class Terminal:
    """Use in `with`."""

    def __init__(self, *args):
        self._master, slave = pty.openpty()
        # setsid makes the terminal the process's own, so that it is where passwords are asked for.
        command = ["setsid", "--ctty", "--wait", *LABCTL, *map(str, args)]
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
        self._process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment)
        os.close(slave)
        self._seen = b""

    @property
    def text(self):
        return self._seen.decode(errors="replace")

    def expect(self, words):
        deadline = time.monotonic() + 120
        while words not in self.text:
            assert time.monotonic() < deadline and self._read(), f"{words!r} never came:\n{self.text}"

    def answer(self, question, keys):
        self.expect(question)
        os.write(self._master, keys.encode())

    def status(self):
        while self._read():
            pass
        return self._process.wait()

    def _read(self):
        try:
            if select.select([self._master], [], [], 1)[0]:
                self._seen += os.read(self._master, 1 << 16)
        except OSError:
            return False
        return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._master)
