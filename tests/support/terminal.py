"""Running labctl on a pseudo-terminal, and typing at it as a person would."""

import os
import pty
import select
import subprocess
import time

from tests.support.processes import LABCTL


class Terminal:
    """Starts labctl with these arguments, and kills it at the end of the `with` block."""

    def __init__(self, *args):
        self._master, slave = pty.openpty()
        # setsid makes this the controlling terminal, which is where getpass asks for passwords.
        command = ["setsid", "--ctty", "--wait", *LABCTL, *map(str, args)]
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
        self._process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment)
        os.close(slave)
        self._output = b""

    @property
    def text(self):
        """All output that has been read so far, with its escape sequences."""
        return self._output.decode(errors="replace")

    def expect(self, text):
        """Wait until the output contains `text`."""
        deadline = time.monotonic() + 120
        while text not in self.text:
            assert time.monotonic() < deadline and self._read(), f"{text!r} never came:\n{self.text}"

    def answer(self, question, keys):
        """Wait for a question, then type `keys`."""
        self.expect(question)
        os.write(self._master, keys.encode())

    def status(self):
        """Wait for labctl to exit, and return its exit status."""
        while self._read():
            pass
        return self._process.wait()

    def _read(self):
        """Read any output that comes within a second. Return False once the terminal is closed."""
        try:
            if select.select([self._master], [], [], 1)[0]:
                self._output += os.read(self._master, 1 << 16)
        except OSError:
            return False
        return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._master)
