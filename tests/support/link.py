"""A TCP relay on loopback that can drop, stall and come back, as a network does."""

import contextlib
import select
import socket
import threading


class Link:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.up = True
        """While False, new connections are closed at once."""
        self._peers, self._stalled = {}, []
        self._guard = threading.Lock()
        self._open = True
        self._thread = threading.Thread(target=self._relay, daemon=True)

    def drop(self):
        with self._guard:
            for end in self._peers:
                end.close()
            self._peers = {}

    def stall(self):
        """The present connections stay open and carry nothing, for good."""
        with self._guard:
            self._stalled += self._peers
            self._peers = {}

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._open = False
        self._thread.join()
        for end in (self._listener, *self._peers, *self._stalled):
            end.close()

    def _relay(self):
        while self._open:
            with contextlib.suppress(OSError, ValueError):
                for end in select.select([self._listener, *self._peers], [], [], 0.05)[0]:
                    with self._guard:
                        self._accept() if end is self._listener else self._pass_on(end)

    def _accept(self):
        near = self._listener.accept()[0]
        if not self.up:
            return near.close()
        far = socket.create_connection(self._target)
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peers |= {near: far, far: near}
        return None

    def _pass_on(self, end):
        if other := self._peers.get(end):
            with contextlib.suppress(OSError):
                if data := end.recv(1 << 16):
                    other.sendall(data)
                    return
            for it in (end, other):
                del self._peers[it]
                it.close()
