"""Background processing of a stream, in order and in bounded memory."""

import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing, suppress
from queue import Empty, Queue
from threading import Event, Thread

#: Set when the command ends. Python joins threads on exit, so a thread with a long task must poll this.
SHUTDOWN_EVENT = Event()
# Each worker process takes memory, and one reader supplies them all.
MAX_PROCESSES = 32


def count_available_cores() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class PrefetchIterator[T]:
    """An iterator that a thread fills with at most `max_pending` items in advance.

    The thread is a daemon, because it may block indefinitely on an open pipe.
    """

    def __init__(self, items: Iterable[T], max_pending: int) -> None:
        self._queue: Queue[T | BaseException] = Queue(max_pending)
        self._is_closed = False
        Thread(target=self._fill_queue, args=(items,), daemon=True).start()

    def _fill_queue(self, items: Iterable[T]) -> None:
        try:
            for item in items:
                self._queue.put(item)
                if self._is_closed:
                    return
            self._queue.put(StopIteration())
        except BaseException as error:
            self._queue.put(error)

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self, timeout: float | None = None) -> T:
        item = self._queue.get(timeout=timeout)
        if isinstance(item, BaseException):
            self._queue.put(item)  # every later call raises it too
            raise item
        return item

    def poll(self, timeout: float) -> T | None:
        """Return the next item, or None if there is none within `timeout` seconds."""
        with suppress(Empty, StopIteration):
            return self.__next__(timeout)
        return None

    def close(self) -> None:
        """Discard the pending items, and stop the thread after the item that it is producing."""
        self._is_closed = True
        with suppress(Empty):
            while True:
                self._queue.get_nowait()


def map_in_order[T, R](
    function: Callable[[T], R], items: Iterable[T], executor: Executor, max_pending: int
) -> Iterator[R]:
    """Yield `function(item)` for each item in order, then shut `executor` down.

    Unlike `Executor.map`, this yields a finished result even while `items` is blocked on a pipe.
    """
    try:
        with closing(PrefetchIterator((executor.submit(function, item) for item in items), max_pending)) as futures:
            yield from (future.result() for future in futures)
    finally:
        executor.shutdown(cancel_futures=True)


def configure_process() -> None:
    """Tune a process that runs only gumun. The Python API never calls this in a user's program."""
    # NumPy's BLAS is never used, and its idle threads would spin on the cores that the workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # PyTorch's threads spin at barriers, which makes training very slow if another program occupies a core.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "300")
    gc.set_threshold(50_000)  # a chunk creates many objects that have the same lifetime and form no cycles


def release_free_memory() -> None:
    """Return freed memory to the system. glibc would keep what each thread has freed."""
    import ctypes

    gc.collect()
    if sys.platform == "linux" and hasattr(c_library := ctypes.CDLL(None), "malloc_trim"):
        c_library.malloc_trim(0)


def create_process_pool(jobs: int, initializer: Callable[[], object] | None = None) -> Executor:
    """Return a pool of at most `jobs` processes, for work that holds the GIL. Each first calls `initializer`."""
    from gumun.io.process_pool import ProcessPool

    return ProcessPool([initializer] * min(jobs, MAX_PROCESSES))
