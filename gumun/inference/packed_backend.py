"""Running a PyTorch network on very large packed batches and decoding on its device, which is fastest on a GPU."""

from abc import ABC, abstractmethod
from collections import deque
from concurrent.futures import CancelledError
from threading import Lock

import numpy as np
import torch
from torch import Tensor, nn

from gumun.errors import GumunError
from gumun.inference.backend import FEATURE_IDS, ArrayBatch
from gumun.inference.preprocessing import RequestPreprocessor, get_subword_windows
from gumun.io.concurrency import SHUTDOWN_EVENT
from gumun.nn.bilstm_encoder import BiLSTMEncoder
from gumun.nn.layers import upload_array
from gumun.nn.packing import PackedBatch
from gumun.nn.transformer_embedder import TransformerEmbedder

_MAX_TOKENS = 1 << 19
_MAX_TRANSFORMER_TOKENS = 1 << 17
_MAX_BUCKET_TOKENS = 1 << 18


class PackedBackend(ABC):
    """A `Backend` that copies only token-level results to the host. It runs one request at a time.

    Attributes:
        preprocessor: What `predict_batch` first applies to a request. The caller may apply it instead, in any process.
        max_tokens: The size above which a request is run in parts. It falls whenever the device runs out of memory.
        max_bucket_tokens: The limit on a length bucket's tokens, including padding.
    """

    uses_all_cores = False

    def __init__(self, network: nn.Module) -> None:
        self._parameter = next(network.parameters())
        self.device = self._parameter.device
        self.preprocessor = _create_preprocessor(network)
        self.max_tokens = _MAX_TRANSFORMER_TOKENS if self.preprocessor.windower else _MAX_TOKENS
        self.max_bucket_tokens = _MAX_BUCKET_TOKENS
        self._lock = Lock()

    @abstractmethod
    def predict_packed(self, batch: PackedBatch, request: ArrayBatch) -> ArrayBatch:
        """Return the result for `request`, whose feature ids and windows are in `batch`."""

    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        pending = deque([self.preprocessor.preprocess(request)])
        results = []
        while pending:
            if SHUTDOWN_EVENT.is_set():
                raise CancelledError
            part = pending.popleft()
            if part.token_count > self.max_tokens and part.sentence_count > 1:
                pending.extendleft(reversed(_halve_request(part)))
                continue
            try:
                results.append(self._run_request(part))
            except torch.OutOfMemoryError:
                if part.sentence_count == 1:
                    raise GumunError(
                        f"the GPU has too little free memory for a sentence of {part.token_count:,} tokens; "
                        "use `device='cpu'`"
                    ) from None
                self.max_tokens = min(self.max_tokens, (part.token_count + 1) // 2)
                pending.appendleft(part)
        return ArrayBatch.concatenate(results)

    def _run_request(self, request: ArrayBatch) -> ArrayBatch:
        # Without a current device, pinning memory would create a context on the first GPU too.
        with self._lock, torch.cuda.device_of(self._parameter), torch.inference_mode():
            feature_ids = upload_array(request[FEATURE_IDS], self.device).long()
            windows = get_subword_windows(request)
            batch = PackedBatch(feature_ids, request.sentence_lengths, self.max_bucket_tokens, windows)
            return self.predict_packed(batch, request)


def download_tensors(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    """Copy results to the host. Integers are heads and ids, and are narrowed to int16 first."""
    return {
        name: (tensor if tensor.is_floating_point() else tensor.short()).cpu().numpy()
        for name, tensor in tensors.items()
    }


def _halve_request(request: ArrayBatch) -> list[ArrayBatch]:
    """Split two or more sentences into two parts with about the same number of tokens."""
    token_ends = request.sentence_lengths.cumsum()
    first_count = max(1, int(np.searchsorted(token_ends, token_ends[-1] // 2, side="right")))
    return request.split([first_count, request.sentence_count - first_count])


def _create_preprocessor(network: nn.Module) -> RequestPreprocessor:
    for module in network.modules():
        if isinstance(module, BiLSTMEncoder) and "transformer" in module.columns:
            return RequestPreprocessor(module.transformer.windower, module.columns["transformer"].start)
        if isinstance(module, TransformerEmbedder):
            return RequestPreprocessor(module.windower)
    return RequestPreprocessor()
