"""The process that owns one GPU's networks, and the backends through which worker processes call it.

The server first sends each connection the `RequestPreprocessor` of every layer. It then answers each
`(layer, request)` with a result. Any message from the server can be a `GumunError` instead.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from socket import socket
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, cast

from gumun.document.layers import Layer
from gumun.errors import GumunError
from gumun.io.messages import receive_message, send_message
from gumun.pipeline.config import PipelineConfig

if TYPE_CHECKING:
    from gumun.inference.backend import ArrayBatch
    from gumun.inference.joining import JoiningBackend
    from gumun.inference.preprocessing import RequestPreprocessor

#: From a configuration and the index of a GPU to the backend of each layer. It must be picklable.
type BackendLoader = Callable[[PipelineConfig, int], Mapping[Layer, JoiningBackend]]

_SERVER_DIED_MESSAGE = "the process that runs the GPU died, possibly for lack of memory; try `device='cpu'`"


def load_gpu_backends(config: PipelineConfig, gpu_index: int) -> Mapping[Layer, JoiningBackend]:
    """Load the networks of `config` onto one GPU."""
    from gumun.inference.devices import select_gpu
    from gumun.korean.kiwi import KiwiAnalyzer
    from gumun.pipeline.registry import select_components

    select_gpu(gpu_index)
    analyzer = KiwiAnalyzer(1)
    backends = {entry.layer: entry.load_component(config, analyzer, 1).backend for entry in select_components(config)}
    return cast("Mapping[Layer, JoiningBackend]", backends)


def run_server(
    load_backends: BackendLoader, config: PipelineConfig, gpu_index: int, connections: Sequence[socket]
) -> None:
    """Serve each connection on a thread, until all are closed."""
    os.environ["OMP_NUM_THREADS"] = "1"  # the other cores belong to the workers
    greeting: object
    try:
        backends = load_backends(config, gpu_index)
        greeting = {layer: backend.preprocessor for layer, backend in backends.items()}
    except Exception as error:
        greeting = _convert_error(error)

    def serve_connection(connection: socket) -> None:
        with connection, suppress(ConnectionError):
            send_message(connection, greeting)
            while True:
                layer, request = receive_message(connection)
                response: object
                try:
                    response = backends[layer].predict_batch(request)
                except Exception as error:
                    response = _convert_error(error)
                send_message(connection, response)

    threads = [Thread(target=serve_connection, args=(connection,)) for connection in connections]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _convert_error(error: Exception) -> GumunError:
    """Return an error that a worker can unpickle without importing PyTorch."""
    if isinstance(error, GumunError):
        return error
    cause = str(error).strip().partition("\n")[0]
    return GumunError(f"the network failed on the GPU ({type(error).__name__}: {cause}); try `device='cpu'`")


class ServerClient:
    """A worker's connections to one server. Each carries one request at a time."""

    def __init__(self, connections: Sequence[socket]) -> None:
        self._connections = connections
        self._idle_connections: SimpleQueue[socket] = SimpleQueue()
        self._greeting: Mapping[Layer, RequestPreprocessor] | GumunError | None = None
        self._lock = Lock()

    def _wait_for_preprocessors(self) -> Mapping[Layer, RequestPreprocessor]:
        with self._lock:
            if self._greeting is None:
                for connection in self._connections:
                    self._greeting = receive_message(connection)
                    self._idle_connections.put(connection)
        if isinstance(self._greeting, GumunError):
            raise self._greeting
        assert self._greeting is not None
        return self._greeting

    def _exchange_messages(self, message: object) -> Any:
        connection = self._idle_connections.get()
        try:
            send_message(connection, message)
            return receive_message(connection)
        finally:
            self._idle_connections.put(connection)

    def predict_batch(self, layer: Layer, request: ArrayBatch) -> ArrayBatch:
        """Return the result of the server's backend for `layer`. The first call waits until that is loaded.

        Raises:
            GumunError: The server has failed or died.
        """
        try:
            preprocessor = self._wait_for_preprocessors()[layer]
            response: ArrayBatch | GumunError = self._exchange_messages((layer, preprocessor.preprocess(request)))
        except ConnectionError:
            raise GumunError(_SERVER_DIED_MESSAGE) from None
        if isinstance(response, GumunError):
            raise response
        return response


class RemoteBackend:
    """The `Backend` of one layer in a worker process."""

    uses_all_cores = False

    def __init__(self, client: ServerClient, layer: Layer) -> None:
        self._client = client
        self._layer = layer

    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        return self._client.predict_batch(self._layer, request)
