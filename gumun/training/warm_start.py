"""Fine-tuning: a new network starts with a trained one's weights, and has room for new feature values and labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import nn

from gumun.features.vocabulary import Vocabulary


class LabelMapping(NamedTuple):
    """The labels of both networks.

    Attributes:
        axes: For each weight that is indexed by label, the axes that are.
    """

    source_labels: Sequence[str]
    target_labels: Sequence[str]
    axes: Mapping[str, Sequence[int]]


@torch.no_grad()
def copy_weights(
    source: nn.Module,
    target: nn.Module,
    *,
    vocabularies: Mapping[str, tuple[Vocabulary, Vocabulary]] | None = None,
    labels: Sequence[LabelMapping] = (),
) -> None:
    """Initialize `target` so that it predicts what `source` does.

    A new feature value starts with the embedding of the unknown value. A new label keeps its random initial weights.

    Args:
        source: The trained module.
        target: A module of the same architecture.
        vocabularies: The source's and the target's vocabulary, by the name of each weight that has one row for each
            value. A name that the modules lack is ignored.
        labels: How labels correspond, for each set of labels that some weights are indexed by.
    """
    weights = source.state_dict()
    for name, (source_vocabulary, target_vocabulary) in (vocabularies or {}).items():
        if name in weights:
            weights[name] = weights[name][source_vocabulary.map_ids_from(target_vocabulary)]
    for mapping in labels:
        target_ids = {label: index for index, label in enumerate(mapping.target_labels)}
        id_pairs = [
            (index, target_ids[label]) for index, label in enumerate(mapping.source_labels) if label in target_ids
        ]
        source_indices, target_indices = torch.tensor(id_pairs, dtype=torch.int64).view(-1, 2).T
        target_weights = target.state_dict()
        for name, axes in mapping.axes.items():
            shared_weights = weights[name]
            for axis in axes:
                shared_weights = shared_weights.index_select(axis, source_indices)
            axis_indices = [
                target_indices if axis in axes else torch.arange(size) for axis, size in enumerate(shared_weights.shape)
            ]
            weights[name] = target_weights[name].clone()
            weights[name][torch.meshgrid(axis_indices, indexing="ij")] = shared_weights.to(weights[name])
    target.load_state_dict(weights)
