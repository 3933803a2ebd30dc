"""Joining concurrent requests into the large batches that a GPU needs. This module does not import PyTorch."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from gumun.inference.backend import ArrayBatch, Backend

if TYPE_CHECKING:
    from gumun.inference.preprocessing import RequestPreprocessor


@runtime_checkable
class JoinableBackend(Backend, Protocol):
    """A backend whose cost is mostly per call, up to `max_tokens`, as a `PackedBackend`'s is."""

    preprocessor: RequestPreprocessor
    max_tokens: int


class JoiningBackend:
    """Runs `backend` on one thread. The requests that arrive during one call are joined into the next."""

    uses_all_cores = False

    def __init__(self, backend: JoinableBackend) -> None:
        self.preprocessor = backend.preprocessor
        self._backend = backend
        self._pending: deque[tuple[ArrayBatch, Future[ArrayBatch]]] = deque()
        self._executor = ThreadPoolExecutor(1)

    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        future: Future[ArrayBatch] = Future()
        self._pending.append((self.preprocessor.preprocess(request), future))
        self._executor.submit(self._run_pending_requests)
        return future.result()

    def _run_pending_requests(self) -> None:
        requests: list[ArrayBatch] = []
        futures = []
        token_count = 0
        while self._pending:
            token_count += self._pending[0][0].token_count
            if requests and token_count > self._backend.max_tokens:
                break
            request, future = self._pending.popleft()
            requests.append(request)
            futures.append(future)
        if not requests:
            return
        try:
            joined_result = self._backend.predict_batch(ArrayBatch.concatenate(requests))
            results = joined_result.split([request.sentence_count for request in requests])
        except BaseException as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, result in zip(futures, results, strict=True):
                future.set_result(result)
