"""Pickled messages between a process and the processes that it starts, over a socket pair.

`multiprocessing.Connection` receives a large message in many reads, each of which waits for the GIL. Here it takes one.
"""

import pickle
import socket
import struct
from typing import Any

_HEADER = struct.Struct("<Q")
_BUFFER_BYTES = 1 << 22


def create_socket_pair() -> tuple[socket.socket, socket.socket]:
    sockets = socket.socketpair()
    for end in sockets:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
    return sockets


def send_message(connection: socket.socket, message: object) -> None:
    """Send `message`, or raise `ConnectionError` if the other process has closed its socket or died."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    connection.sendall(_HEADER.pack(len(data)))
    connection.sendall(data)


def receive_message(connection: socket.socket) -> Any:
    """Wait for a message, or raise `ConnectionError` if the other process has closed its socket or died."""
    (size,) = _HEADER.unpack(_receive_bytes(connection, _HEADER.size))
    return pickle.loads(_receive_bytes(connection, size))


def _receive_bytes(connection: socket.socket, size: int) -> bytes:
    parts = []
    while size:  # a signal can interrupt even MSG_WAITALL
        part = connection.recv(size, socket.MSG_WAITALL)
        if not part:
            raise ConnectionResetError("the other process has closed the connection")
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
