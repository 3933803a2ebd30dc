"""The base class of the modules that turn an encoder's states into scores for arcs and labels."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gumun.document.trees import TreeConstraint
from gumun.nn.layers import MASKED_SCORE, upload_array
from gumun.parsers.targets import ArcTargets


class DecoderOutput(NamedTuple):
    arc_scores: Tensor  # [batch_size, dependent, head], with each word's score as the root on the diagonal
    label_states: Tensor  # [batch_size, max_length, state_size], for `compute_label_scores`
    head_indices: Tensor | None = None  # [batch_size, max_length], from a decoder that builds trees itself


class Decoder(nn.Module, ABC):
    """Encoder states are `[max_length, batch_size, input_size]`.

    Attributes:
        forbidden_labels: `[is_root, label_count]`, with 1 where the treebank never has that label.
        label: The output layer, which has one row for each label.
        state_size: The size of a word's label state.
    """

    forbidden_labels: Tensor
    label: nn.Linear | nn.Bilinear
    state_size: int

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.register_buffer("forbidden_labels", torch.ones(2, label_count))

    @abstractmethod
    def compute_loss(self, states: Tensor, targets: ArcTargets) -> Tensor:
        """Return the loss summed over an unpadded batch. `targets` has the words sentence by sentence."""

    @abstractmethod
    def compute_scores(
        self, states: Tensor, lengths: Tensor | None, constraint: TreeConstraint, beam: int
    ) -> DecoderOutput:
        """Score a batch for inference. `lengths` is None if it has no padding."""

    @abstractmethod
    def compute_label_scores(self, label_states: Tensor, parents: Tensor) -> Tensor:
        """Return `[word_count, label_count]` for the words of consecutive sentences.

        `parents` has each word's head as an index among those words. A root is its own parent.
        """

    def to_tensor(self, array: np.ndarray) -> Tensor:
        """Return `array` on this module's device, as float32 or int64."""
        dtype = torch.float32 if array.dtype.kind == "f" else torch.int64
        return upload_array(array, self.forbidden_labels.device).to(dtype)

    def _mask_forbidden_labels(self, label_scores: Tensor, is_root: Tensor) -> Tensor:
        return label_scores + (MASKED_SCORE * self.forbidden_labels).index_select(0, is_root.long())

    def _compute_cross_entropy(self, logits: Tensor, target_ids: np.ndarray, target_weights: np.ndarray) -> Tensor:
        log_probabilities = logits.float().log_softmax(1).gather(1, self.to_tensor(target_ids))
        return -(log_probabilities * self.to_tensor(target_weights)).sum()
