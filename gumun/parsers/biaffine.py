"""The biaffine parser of Dozat and Manning (2017), "Deep Biaffine Attention for Neural Dependency Parsing".

It departs from the paper in three ways, each for speed or for a small network's accuracy: a word that attaches to
itself is the root, so there is no root token; arc scores have learned terms for distance; and a label is scored from
the sum of its two words' vectors, not by a bilinear form for each label.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, relu

from gumun.document.trees import TreeConstraint
from gumun.nn.layers import bucket_distances
from gumun.parsers.config import DecoderSettings
from gumun.parsers.decoder import Decoder, DecoderOutput
from gumun.parsers.targets import ArcTargets

_MAX_ARC_DISTANCE = 32  # longer arcs share one bias
_MAX_LOCAL_DISTANCE = 8  # the same, for the terms that depend on the word or the label
_LOCAL_DISTANCE_COUNT = 2 * _MAX_LOCAL_DISTANCE + 1
_LEAKY_RELU_SLOPE = 0.1


class BiaffineScorer(Decoder):
    def __init__(self, input_size: int, label_count: int, settings: DecoderSettings) -> None:
        super().__init__(label_count)
        self.state_size = 2 * settings.label_size
        self._projection_sizes = [settings.arc_size, settings.arc_size, _LOCAL_DISTANCE_COUNT, self.state_size]
        self.project = nn.Linear(input_size, sum(self._projection_sizes))
        self.bilinear = nn.Linear(settings.arc_size, settings.arc_size)
        nn.init.zeros_(self.bilinear.weight)
        self.distance = nn.Parameter(torch.zeros(2 * _MAX_ARC_DISTANCE + 1))
        self.label_distance = nn.Parameter(torch.zeros(_LOCAL_DISTANCE_COUNT, settings.label_size))
        self.label = nn.Linear(settings.label_size, label_count)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the first two fields of `DecoderOutput`."""
        projected = self.project(states).transpose(0, 1)
        dependents, heads, local_scores, label_states = projected.split(self._projection_sizes, 2)
        queries = self.bilinear(leaky_relu(dependents, _LEAKY_RELU_SLOPE))
        arc_scores = queries @ leaky_relu(heads, _LEAKY_RELU_SLOPE).transpose(1, 2)
        positions = torch.arange(states.shape[0], device=states.device)
        distances = positions[None, :] - positions[:, None]
        local_indices = positions[:, None] * _LOCAL_DISTANCE_COUNT + bucket_distances(distances, _MAX_LOCAL_DISTANCE)
        # `index_select` is exported as Gather, which is much faster than the GatherND that indexing becomes.
        local_terms = local_scores.flatten(1).index_select(1, local_indices.flatten()).view_as(arc_scores)
        distance_terms = self.distance.index_select(0, bucket_distances(distances, _MAX_ARC_DISTANCE).flatten())
        return arc_scores + local_terms + distance_terms.view_as(distances), label_states

    def compute_loss(self, states: Tensor, targets: ArcTargets) -> Tensor:
        arc_scores, label_states = self(states)
        length = len(states)
        sentence_starts = np.arange(len(targets.heads)) // length * length
        parents = self.to_tensor(targets.heads[:, 0] + sentence_starts)
        label_scores = self.compute_label_scores(label_states.flatten(0, 1), parents)
        arc_loss = self._compute_cross_entropy(arc_scores.flatten(0, 1), targets.heads, targets.head_weights)
        return arc_loss + self._compute_cross_entropy(label_scores, targets.labels, targets.label_weights)

    def compute_scores(
        self, states: Tensor, lengths: Tensor | None, constraint: TreeConstraint, beam: int
    ) -> DecoderOutput:
        return DecoderOutput(*self(states))

    def compute_label_scores(self, label_states: Tensor, parents: Tensor) -> Tensor:
        dependents, heads = label_states.split(self.state_size // 2, 1)
        distances = parents - torch.arange(parents.shape[0], device=parents.device)
        distance_vectors = self.label_distance.index_select(0, bucket_distances(distances, _MAX_LOCAL_DISTANCE))
        label_scores = self.label(relu(dependents + heads.index_select(0, parents) + distance_vectors))
        return self._mask_forbidden_labels(label_scores, distances == 0)
