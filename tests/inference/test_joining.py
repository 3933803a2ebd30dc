import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from gpu_servers import StubBackend

from gumun.inference.backend import ArrayBatch
from gumun.inference.joining import JoiningBackend


def create_request(value, token_count):
    return ArrayBatch.create(np.array([token_count]), feature_ids=np.full((token_count, 1), value))


def test_requests_that_arrive_during_call_are_joined_up_to_limit():
    token_counts = []
    has_started = Event()
    can_return = Event()

    def predict_batch(request):
        token_counts.append(request.token_count)
        has_started.set()
        can_return.wait()
        return request

    backend = JoiningBackend(StubBackend(predict_batch))
    with ThreadPoolExecutor(5) as executor:
        futures = [executor.submit(backend.predict_batch, create_request(0, 1500))]
        has_started.wait()
        futures += [executor.submit(backend.predict_batch, create_request(value, 300)) for value in range(1, 5)]
        while len(backend._pending) < 4:
            time.sleep(0.001)
        can_return.set()

    assert token_counts == [1500, 900, 300]
    assert [np.unique(future.result()["feature_ids"]).tolist() for future in futures] == [[0], [1], [2], [3], [4]]


def test_error_reaches_caller_and_backend_remains_usable():
    backend = JoiningBackend(StubBackend(lambda request: request if request.token_count > 1 else 1 / 0))

    with pytest.raises(ZeroDivisionError):
        backend.predict_batch(create_request(0, 1))
    assert backend.predict_batch(create_request(0, 2)).token_count == 2
