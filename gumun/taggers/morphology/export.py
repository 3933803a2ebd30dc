"""Exporting a `MorphologyNetwork` as an int8 graph for ONNX Runtime."""

import copy

import torch

from gumun.inference.batch_invariance import FixedRangeLinear, create_state_projection
from gumun.inference.onnx_export import GraphInput, export_graph
from gumun.nn.bilstm_encoder import INPUT_LIMIT
from gumun.taggers.morphology.network import ACTIVATION_LIMIT, MorphologyNetwork

_RESIDUAL_RANGE = (0, 2 * ACTIVATION_LIMIT)
_INPUT_RANGES = {
    "convolution": (-INPUT_LIMIT, INPUT_LIMIT),
    "residual": (0, ACTIVATION_LIMIT),
    "frequent_labels": _RESIDUAL_RANGE,
    "labels": _RESIDUAL_RANGE,
    "upos": _RESIDUAL_RANGE,
    "feats": _RESIDUAL_RANGE,
}


def export_morphology_graph(network: MorphologyNetwork) -> bytes:
    """Return `network.forward` as a graph. Its `states` are those that the exported encoder returns."""
    network = copy.deepcopy(network).cpu()
    for name, input_range in _INPUT_RANGES.items():
        layer = getattr(network, name)
        setattr(network, name, FixedRangeLinear(layer.weight, layer.bias, input_range))
    projection = create_state_projection(network.project)
    network.register_module("project", projection)
    examples = {
        "embedded": torch.zeros(5, network.embedding.embedding_dim),
        "states": torch.zeros(3, len(projection.weight)),
        "word_indices": torch.tensor([0, 0, 1, 2, 2]),
        "is_first": torch.tensor([1, 0, 1, 1, 0]),
        "first_indices": torch.tensor([0, 2, 3]),
        "last_indices": torch.tensor([1, 2, 4]),
    }
    return export_graph(network, {name: GraphInput(example, 1) for name, example in examples.items()})
