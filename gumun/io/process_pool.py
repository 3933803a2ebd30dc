"""Worker processes, each with its own connections to the parent.

`ProcessPoolExecutor` receives all results through one pipe. That limits its throughput, and it hangs if a worker is
killed while it writes a result.
"""

import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from socket import socket
from threading import Thread
from typing import Any

from gumun.io.concurrency import configure_process
from gumun.io.messages import create_socket_pair, receive_message, send_message


def start_process(function: Callable[..., object], *arguments: object) -> BaseProcess:
    """Call `function` in a new interpreter, which ignores SIGINT and exits when this one does, even if it is killed."""
    process = multiprocessing.get_context("spawn").Process(target=_run_child, args=(function, *arguments), daemon=True)
    process.start()
    return process


def stop_processes(processes: Sequence[BaseProcess]) -> None:
    """Kill processes that hold no state. That is faster than shutting their interpreters down."""
    for process in processes:
        process.kill()
    for process in processes:
        process.join()


def _run_child(function: Callable[..., object], *arguments: object) -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_process()
    Thread(target=exit_with_parent, daemon=True).start()
    function(*arguments)


class ProcessPool(Executor):
    """An executor whose futures raise `BrokenExecutor` if their worker has died.

    Args:
        initializers: One for each process, which calls it first. If it raises, so does each task of that process.
        thread_count: The number of tasks that a process runs at once.
    """

    def __init__(self, initializers: Sequence[Callable[[], object] | None], thread_count: int = 1) -> None:
        self._processes = []
        socket_lists = []
        for initializer in initializers:
            parent_sockets, child_sockets = zip(*(create_socket_pair() for _ in range(thread_count)), strict=True)
            self._processes.append(start_process(_serve_tasks, child_sockets, initializer))
            socket_lists.append(parent_sockets)
            for child_socket in child_sockets:
                child_socket.close()
        # In this order, every process receives a task before any receives a second one.
        self._sockets = [connection for sockets in zip(*socket_lists, strict=True) for connection in sockets]
        self._idle_sockets: SimpleQueue[socket] = SimpleQueue()
        for connection in self._sockets:
            self._idle_sockets.put(connection)
        self._threads = ThreadPoolExecutor(len(self._sockets))

    def submit[**P, R](self, function: Callable[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> Future[R]:
        return self._threads.submit(self._call_in_process, function, arguments, keywords)

    def _call_in_process(self, *call: object) -> Any:
        connection = self._idle_sockets.get()
        try:
            send_message(connection, call)
            result, error = receive_message(connection)
        except ConnectionError:
            raise BrokenExecutor("a worker process died") from None
        finally:
            self._idle_sockets.put(connection)
        if error:
            raise error
        return result

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop the processes. With `cancel_futures`, the tasks that are running are aborted too."""
        self._threads.shutdown(wait=not cancel_futures, cancel_futures=cancel_futures)
        stop_processes(self._processes)
        self._threads.shutdown()
        for connection in self._sockets:
            connection.close()


def _serve_tasks(connections: Sequence[socket], initializer: Callable[[], object] | None) -> None:
    _, initialization_error = _call_function(initializer, (), {}) if initializer else (None, None)

    def serve_connection(connection: socket) -> None:
        with connection, suppress(ConnectionError):
            while True:
                call = receive_message(connection)
                send_message(
                    connection, (None, initialization_error) if initialization_error else _call_function(*call)
                )

    for connection in connections[1:]:
        Thread(target=serve_connection, args=(connection,), daemon=True).start()
    serve_connection(connections[0])


def _call_function(
    function: Callable[..., object], arguments: Sequence[object], keywords: dict[str, object]
) -> tuple[object, Exception | None]:
    try:
        return function(*arguments, **keywords), None
    except Exception as error:
        error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        return None, error
