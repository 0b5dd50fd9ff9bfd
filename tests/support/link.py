"""A TCP relay on loopback that can drop, stall and come back, as a network does."""

import contextlib
import select
import socket
import threading


class Link:
    """Relays connections from `port` to `target_port` inside a `with` block."""

    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.up = True
        """While False, new connections are closed at once."""
        self._peers, self._stalled = {}, []
        self._lock = threading.Lock()
        self._open = True
        self._thread = threading.Thread(target=self._relay, daemon=True)

    def drop(self):
        """Close the current connections."""
        with self._lock:
            for end in self._peers:
                end.close()
            self._peers = {}

    def stall(self):
        """Stop relaying the current connections, but leave them open."""
        with self._lock:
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
                    with self._lock:
                        if end is self._listener:
                            self._accept()
                        else:
                            self._forward(end)

    def _accept(self):
        client = self._listener.accept()[0]
        if not self.up:
            client.close()
            return
        server = socket.create_connection(self._target)
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peers |= {client: server, server: client}

    def _forward(self, end):
        if other := self._peers.get(end):
            with contextlib.suppress(OSError):
                if data := end.recv(1 << 16):
                    other.sendall(data)
                    return
            for closed in (end, other):
                del self._peers[closed]
                closed.close()
