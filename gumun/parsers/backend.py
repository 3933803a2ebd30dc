"""What a parser's backend returns, and how one is loaded. It does not import PyTorch.

A request has `FEATURE_IDS`. The arrays below have one row for each word. A joint model adds those of
`taggers.morphology.backend`.
Heads and ids may have any integer dtype.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gumun.document.trees import TreeConstraint

if TYPE_CHECKING:
    from gumun.features.featurizer import Featurizer
    from gumun.inference.backend import Backend
    from gumun.parsers.config import ParserConfig

HEADS = "heads"  # as in CoNLL-U: one-based, and 0 for the root
LABEL_IDS = "label_ids"  # indices into the treebank's labels

# With `ParserOptions.probabilities`. They are not calibrated.
HEAD_PROBABILITIES = "head_probabilities"
ARC_PROBABILITIES = "arc_probabilities"  # of the head and the label together

# With `ParserOptions.soft_targets`. Each is [word_count, SOFT_TARGET_COUNT], the prediction first, and they are the
# fields of `ArcTargets` in order: int16 choices, and float16 weights that sum to 1.
SOFT_HEADS = "soft_heads"  # zero-based; a root is its own head
SOFT_HEAD_WEIGHTS = "soft_head_weights"
SOFT_LABELS = "soft_labels"
SOFT_LABEL_WEIGHTS = "soft_label_weights"
SOFT_TARGET_COUNT = 4


class LogitScales(NamedTuple):
    """Factors for the logits of soft targets. A factor below 1 flattens an overconfident distribution."""

    head: float = 1.0
    label: float = 1.0


@dataclass(frozen=True)
class ParserOptions:
    """How a backend decodes, and which optional arrays it returns."""

    constraint: TreeConstraint
    treebank_index: int = 0
    beam: int = 1
    probabilities: bool = False
    soft_targets: LogitScales | None = None


def load_parser_backend(
    model_directory: Path,
    config: ParserConfig,
    featurizer: Featurizer,
    options: ParserOptions,
    *,
    device: str = "auto",
    jobs: int | None = None,
    pytorch: bool = False,
) -> Backend:
    """Load a parser's network into ONNX Runtime if `uses_onnx_runtime`, and otherwise into PyTorch.

    Args:
        model_directory: The directory that `config` and `featurizer` were read from.
        device: `auto`, `cpu` or `cuda`.
        jobs: The number of threads that PyTorch runs batches on.
        pytorch: Whether to use PyTorch and float32 on a CPU, where the model would otherwise run in int8.
    """
    if uses_onnx_runtime(config, device, pytorch):
        from gumun.parsers.onnx_backend import OnnxParserBackend

        return OnnxParserBackend(model_directory, featurizer, options)

    from gumun.inference.weights import prepare_for_inference
    from gumun.parsers.network import ParserNetwork
    from gumun.parsers.torch_backend import create_parser_backend

    network = ParserNetwork.load(model_directory, config, featurizer)
    return create_parser_backend(prepare_for_inference(network, device, quantize=not pytorch), options, jobs)


def uses_onnx_runtime(config: ParserConfig, device: str, pytorch: bool = False) -> bool:
    """Return whether `load_parser_backend` runs the model's exported graphs, which need no PyTorch."""
    return config.settings.has_graph and device != "cuda" and not pytorch
