"""The parser's PyTorch backends: one with small batches for a CPU, and one with packed batches for a GPU."""

import torch
from torch import Tensor

from gumun.arrays.types import FloatArray
from gumun.decoding.trees import ScoredBatch, convert_to_conllu_heads, decode_trees, decode_trees_on_device
from gumun.document.trees import TreeBatch
from gumun.inference.backend import FEATURE_IDS, ArrayBatch, Backend
from gumun.inference.batch_runner import BatchRunner, PaddedBatch
from gumun.inference.packed_backend import PackedBackend, download_tensors
from gumun.nn.packing import PackedBatch
from gumun.parsers.backend import HEADS, ParserOptions
from gumun.parsers.decoder import Decoder
from gumun.parsers.network import ParserNetwork
from gumun.parsers.outputs import add_label_outputs, build_result, compute_head_outputs
from gumun.parsers.stack_pointer.decoder import StackPointer
from gumun.taggers.morphology.backend import CHARACTER_COUNTS, needs_morphology

_BEAM_PER_FULL_BATCH = 4  # a wider beam gets proportionally smaller batches
_MAX_SEARCH_TOKENS = 1 << 16  # in a stack-pointer's bucket, because its search stores every step


def create_parser_backend(network: ParserNetwork, options: ParserOptions, jobs: int | None = None) -> Backend:
    """Return the backend that suits the device of `network`, which must be in evaluation mode when it is used."""
    if next(network.parameters()).is_cuda:
        return PackedParserBackend(network, options)
    return TorchParserBackend(network, options, jobs)


class TorchParserBackend:
    """Scores small batches on `jobs` threads, and decodes the trees in NumPy."""

    def __init__(self, network: ParserNetwork, options: ParserOptions, jobs: int | None = None) -> None:
        self.network = network
        self._options = options
        self._decoder = network.get_decoder(options.treebank_index)
        self._runner = BatchRunner(network, network.encoder.settings, jobs)
        self._runner.max_batch_tokens //= max(1, options.beam // _BEAM_PER_FULL_BATCH)
        self.uses_all_cores = self._runner.uses_all_cores

    @torch.inference_mode()
    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        lengths = request.sentence_lengths
        options = self._options
        label_states = self._decoder.label.weight.new_empty(request.token_count, self._decoder.state_size)
        keeps_states = needs_morphology(request)
        word_states = label_states.new_empty(
            request.token_count if keeps_states else 0, self.network.encoder.output_size
        )

        def score_batch(batch: PaddedBatch) -> ScoredBatch:
            states = self.network(batch.feature_ids, batch.lengths)
            if keeps_states:
                word_states[batch.token_indices] = states.transpose(0, 1).flatten(0, 1)[batch.padded_indices]
            output = self._decoder.compute_scores(states, batch.lengths, options.constraint, options.beam)
            label_states[batch.token_indices] = output.label_states.flatten(0, 1)[batch.padded_indices]
            head_indices = None if output.head_indices is None else output.head_indices.cpu().numpy()
            return ScoredBatch(batch.sentence_indices, output.arc_scores.float().cpu().numpy(), head_indices)

        scored_batches = self._runner.map_batches(score_batch, request[FEATURE_IDS], lengths)
        trees = TreeBatch(decode_trees(scored_batches, lengths, options.constraint), lengths)

        def score_labels() -> FloatArray:
            parents = self._decoder.to_tensor(trees.parents)
            return self._decoder.compute_label_scores(label_states, parents).float().cpu().numpy()

        result = build_result(trees, scored_batches, self._runner.run_task(score_labels), options)
        if not keeps_states:
            return result
        morphology_network = self.network.get_morphology_network(options.treebank_index)
        return self._runner.run_task(lambda: morphology_network.add_predictions(result, request, word_states))


class PackedParserBackend(PackedBackend):
    """Encodes a whole request at once, and scores and decodes it in a few length buckets on the network's device."""

    def __init__(self, network: ParserNetwork, options: ParserOptions) -> None:
        super().__init__(network)
        self.network = network
        self._options = options
        self._decoder = network.get_decoder(options.treebank_index)
        if isinstance(self._decoder, StackPointer):
            self.max_bucket_tokens = _MAX_SEARCH_TOKENS // max(1, options.beam // _BEAM_PER_FULL_BATCH)

    def predict_packed(self, batch: PackedBatch, request: ArrayBatch) -> ArrayBatch:
        states = self.network.encoder.encode_packed(batch)
        outputs = predict_packed_trees(self._decoder, states, batch, self._options)
        result = ArrayBatch.create(request.sentence_lengths, **download_tensors(outputs))
        if CHARACTER_COUNTS not in request.arrays:  # the parts of a request must return the same arrays
            return result
        return self.network.get_morphology_network(self._options.treebank_index).add_predictions(
            result, request, states
        )


def predict_packed_trees(
    decoder: Decoder, states: Tensor, batch: PackedBatch, options: ParserOptions
) -> dict[str, Tensor]:
    """Return the arrays of a parser's result, on the device, from the encoder's `states`, `[word_count, size]`."""
    head_indices = []
    label_states = []
    head_outputs = []
    for bucket in batch.buckets:
        padded_states = states[bucket.token_indices.T]
        output = decoder.compute_scores(padded_states, bucket.host_lengths, options.constraint, options.beam)
        arc_scores = output.arc_scores.float()
        bucket_heads = output.head_indices
        if bucket_heads is None:
            bucket_heads = decode_trees_on_device(arc_scores, bucket.lengths, options.constraint)
        head_indices.append(bucket_heads)
        label_states.append(output.label_states)
        head_outputs.append(compute_head_outputs(arc_scores, bucket.lengths, bucket_heads, options))

    word_heads = batch.merge_buckets(head_indices)
    parents = word_heads + torch.arange(len(states), device=states.device) - batch.positions
    label_logits = decoder.compute_label_scores(batch.merge_buckets(label_states), parents).float()
    outputs = {name: batch.merge_buckets([values[name] for values in head_outputs]) for name in head_outputs[0]}
    outputs[HEADS] = convert_to_conllu_heads(word_heads, batch.positions)
    return add_label_outputs(outputs, label_logits, options)
