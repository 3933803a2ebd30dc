"""Running exported int8 graphs in ONNX Runtime, on the calling thread. This module does not import PyTorch."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import onnxruntime
from safetensors import safe_open

from gumun.arrays.batching import batch_by_length
from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import FloatArray, IntArray
from gumun.inference.backend import CONTINUES_TOKEN, FEATURE_IDS, ArrayBatch
from gumun.model_store.directory import EMBEDDING, WEIGHTS, get_scale_name

if TYPE_CHECKING:
    from gumun.decoding.viterbi import ViterbiDecoder

_MAX_BATCH_TOKENS = 640  # a larger batch exceeds the CPU cache
_LOG_FATAL_ONLY = 4


def open_session(graph: bytes, use_arena: bool = True) -> onnxruntime.InferenceSession:
    """Return a single-threaded session. With `use_arena`, it retains the memory of its largest call."""
    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that loaded ONNX Runtime before gumun
    options = onnxruntime.SessionOptions()
    # One single-threaded call on each core is faster than one call on several threads.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would cache an allocation plan for every batch shape
    options.enable_cpu_mem_arena = use_arena
    options.log_severity_level = _LOG_FATAL_ONLY
    # An untrusted graph could otherwise name any file under the working directory as its external weights.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class GraphOutputs(NamedTuple):
    """A graph's outputs for one batch of sentences of equal length."""

    sentence_indices: IntArray
    token_indices: IntArray  # [batch_size, length], among the tokens of all sentences
    outputs: list[FloatArray]


class QuantizedEmbedding:
    """An int8 embedding table of a weights file."""

    def __init__(self, model_directory: Path, name: str, vocabulary_size: int) -> None:
        with safe_open(model_directory / WEIGHTS, "np") as weights:
            self._table = weights.get_tensor(name)
            self._scale = weights.get_tensor(get_scale_name(name))
        if len(self._table) != vocabulary_size:
            raise ValueError(f"the vocabulary has {vocabulary_size} rows, but the weights have {len(self._table)}")

    def sum_rows(self, feature_ids: IntArray) -> FloatArray:
        """Map ids `[*shape, feature_count]` to their summed embeddings, `[*reversed(shape), embedding_size]`."""
        return self._table.take(feature_ids.T, 0).sum(0, np.int16) * self._scale


class EncoderGraph:
    """An exported encoder with its scorer, and its embedding table."""

    def __init__(self, model_directory: Path, graph_name: str, vocabulary_size: int) -> None:
        self._embedding = QuantizedEmbedding(model_directory, EMBEDDING, vocabulary_size)
        self._session = open_session((model_directory / graph_name).read_bytes())

    def run_batches(self, feature_ids: IntArray, sentence_lengths: IntArray) -> Iterator[GraphOutputs]:
        """Run the graph on consecutive sentences, whose `feature_ids` are `[token_count, feature_count]`."""
        offsets = compute_offsets(sentence_lengths)
        for sentence_indices in batch_by_length(sentence_lengths, _MAX_BATCH_TOKENS):
            token_indices = offsets[sentence_indices, None] + np.arange(sentence_lengths[sentence_indices[0]])
            embedded = self._embedding.sum_rows(feature_ids.take(token_indices, 0))
            yield GraphOutputs(sentence_indices, token_indices, self._session.run(None, {"embedded": embedded}))


class OnnxTaggerBackend:
    """Returns `TAG_IDS`, from a graph whose output is `[length, batch_size, tag_count]`."""

    uses_all_cores = False

    def __init__(self, graph: EncoderGraph, decoder: ViterbiDecoder) -> None:
        self._graph = graph
        self._decoder = decoder

    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        lengths = request.sentence_lengths
        scores = np.empty((request.token_count, self._decoder.tag_count), np.float32)
        for batch in self._graph.run_batches(request[FEATURE_IDS], lengths):
            (scores[batch.token_indices.T],) = batch.outputs
        tag_ids = self._decoder.decode(scores, lengths, request.arrays.get(CONTINUES_TOKEN))
        return ArrayBatch.create(lengths, tag_ids=tag_ids)
