"""A network's weights as a model directory stores them, and their precision at inference."""

import re
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from gumun.inference.devices import find_device
from gumun.model_store.directory import WEIGHTS, get_scale_name
from gumun.model_store.migrations import migrate_weight_names
from gumun.nn.layers import LSTMStack
from gumun.nn.transformer_embedder import TransformerEmbedder

_FEATURE_EMBEDDING = re.compile(r"(?:encoder|morphology\.\d+)\.embedding\.weight")
_HALF_PRECISION = re.compile(r"\.(?:pretrained|tables)\.")
_MAX_FLOAT_LSTM_SIZE = 256  # an LSTM up to this hidden size gains nothing from int8


def serialize_weights(network: nn.Module, half_precision: bool = False) -> bytes:
    """Return the weights file. Feature embeddings are int8.

    Other embeddings and pretrained networks are float16, and with `half_precision`, so is every matrix.
    """
    weights = {}
    for name, value in network.state_dict().items():
        value = value.to("cpu", copy=True).contiguous()
        if _FEATURE_EMBEDDING.fullmatch(name):
            # With one scale for the whole table, a token's embeddings can be summed as integers.
            scale = value.abs().max().reshape(1) / 127
            weights[get_scale_name(name)] = scale
            value = (value / scale).round().to(torch.int8)
        elif value.ndim > 1 and value.is_floating_point() and (half_precision or _HALF_PRECISION.search(name)):
            value = value.half()
        weights[name] = value
    return safetensors.torch.save(weights)


def read_weights(model_directory: Path) -> dict[str, Tensor]:
    """Return the state dict in a model directory of any release."""
    weights = migrate_weight_names(safetensors.torch.load_file(model_directory / WEIGHTS))
    for name in list(filter(_FEATURE_EMBEDDING.fullmatch, weights)):
        weights[name] = weights[name] * weights.pop(get_scale_name(name))
    return weights


def prepare_for_inference[N: nn.Module](network: N, device: str, quantize: bool) -> N:
    """Move `network` to `device`. It runs in float16 on a GPU and, with `quantize`, partly in int8 on a CPU."""
    torch_device = find_device(device)
    if torch_device.type == "cuda":
        return network.half().to(torch_device)
    if quantize:
        quantize_network(network)
    return network


def quantize_network(network: nn.Module) -> None:
    """Replace large LSTMs and a transformer's linear layers with int8 ones, which cannot be trained or saved."""
    for module in list(network.modules()):
        if isinstance(module, TransformerEmbedder):
            from gumun.inference.quantization import quantize_linear_layers

            quantize_linear_layers(module.pretrained, module.embed_sample)
        elif isinstance(module, LSTMStack):
            _quantize_lstms(module)


def _quantize_lstms(layers: LSTMStack) -> None:
    for index, layer in enumerate(layers):
        if isinstance(layer, nn.LSTM) and layer.hidden_size > _MAX_FLOAT_LSTM_SIZE:
            from gumun.inference.quantization import QuantizedLSTM

            layers[index] = QuantizedLSTM(layer)
