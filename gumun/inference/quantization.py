"""Int8 replacements for the large linear layers and LSTMs of a PyTorch network on a CPU. ONNX Runtime runs them.

In a linear layer each token has its own scale, so its result does not depend on the rest of the batch. A transformer
has a few outlier channels that would dominate that scale. As in SmoothQuant (Xiao et al. 2023), part of their magnitude
is moved into the weights, and their mean into the bias.
"""

from collections.abc import Callable

import onnxruntime
import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor, nn

from gumun.inference.onnx_backend import open_session

MIN_QUANTIZED_WEIGHTS = 1 << 16  # a smaller linear layer gains less than the call to ONNX Runtime costs
_WEIGHT_LIMIT = 63  # seven-bit weights keep the sums from saturating on CPUs without VNNI
_ONNX_GATE_ORDER = [0, 3, 1, 2]  # input, output, forget and cell, as indices into PyTorch's order


def quantize_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Convert `[..., output_size, input_size]` to int8 `[..., input_size, output_size]` and a scale for each output."""
    scales = weight.abs().amax(-1).clamp(min=1e-12) / _WEIGHT_LIMIT
    return (weight / scales[..., None]).round().to(torch.int8).mT.contiguous(), scales


@torch.no_grad()
def quantize_lstm_weights(lstm: nn.LSTM) -> dict[str, Tensor]:
    """Return a one-layer LSTM's weights as the constant inputs of the operator `DynamicQuantizeLSTM`."""
    input_weights, state_weights, input_biases, state_biases = (
        torch.stack(directions).unflatten(1, (4, -1))[:, _ONNX_GATE_ORDER].flatten(1, 2)
        for directions in zip(*lstm.all_weights, strict=True)
    )
    quantized_input_weights, input_scales = quantize_weights(input_weights)
    quantized_state_weights, state_scales = quantize_weights(state_weights)
    return {
        "W": quantized_input_weights,
        "W_scale": input_scales,
        "R": quantized_state_weights,
        "R_scale": state_scales,
        "B": torch.cat([input_biases, state_biases], 1),
        "zero_points": torch.zeros_like(input_scales, dtype=torch.int8),
    }


def _create_session(
    nodes: list[NodeProto], input_types: dict[str, int], constants: dict[str, Tensor]
) -> onnxruntime.InferenceSession:
    """Return a session whose outputs are those of the last node."""
    inputs = [helper.make_tensor_value_info(name, element_type, None) for name, element_type in input_types.items()]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in nodes[-1].output]
    initializers = [numpy_helper.from_array(constant.numpy(), name) for name, constant in constants.items()]
    graph = helper.make_graph(nodes, "quantized_layer", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
    return open_session(model.SerializeToString(), use_arena=False)


def _create_matmul_session(weight: Tensor) -> onnxruntime.InferenceSession:
    """Return a session that multiplies `inputs` between -1 and 1 by `weight`, `[output_size, input_size]`."""
    quantized_weight, weight_scales = quantize_weights(weight)
    constants = {
        "weight": quantized_weight,
        "weight_scales": weight_scales,
        "input_scale": torch.tensor(1 / 127),
        "zero_point": torch.tensor(128, dtype=torch.uint8),
    }
    operands = ["quantized_inputs", "weight", "input_scale", "weight_scales", "zero_point"]
    nodes = [
        helper.make_node("QuantizeLinear", ["inputs", "input_scale", "zero_point"], ["quantized_inputs"]),
        helper.make_node("MatMulIntegerToFloat", operands, ["products"], domain="com.microsoft"),
    ]
    return _create_session(nodes, {"inputs": TensorProto.FLOAT}, constants)


class QuantizedLinear(nn.Module):
    """A linear layer, calibrated on `sample_inputs`, which are `[token_count, input_size]`."""

    def __init__(self, linear: nn.Linear, sample_inputs: Tensor) -> None:
        super().__init__()
        means = sample_inputs.mean(0)
        deviations = sample_inputs.std(0).clamp(min=1e-6)
        self._channel_scales = (deviations / deviations.quantile(0.9)).clamp(min=1).rsqrt()
        self._channel_shifts = -means * self._channel_scales
        self._bias = linear(means)
        self._session = _create_matmul_session(linear.weight / self._channel_scales)

    def forward(self, inputs: Tensor) -> Tensor:
        smoothed = torch.addcmul(self._channel_shifts, inputs.flatten(0, -2), self._channel_scales)
        token_scales = smoothed.abs().amax(1, keepdim=True).clamp(min=1e-12)
        products = torch.from_numpy(self._session.run(None, {"inputs": smoothed.div_(token_scales).numpy()})[0])
        return torch.addcmul(self._bias, products, token_scales, out=products).unflatten(0, inputs.shape[:-1])


class QuantizedLSTM(nn.Module):
    """A one-layer LSTM. Its activation scales are those of the batch, so other sentences can change its rounding."""

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self._direction_count = len(lstm.all_weights)
        self._hidden_size = lstm.hidden_size
        node = helper.make_node(
            "DynamicQuantizeLSTM",
            ["X", "W", "R", "B", "lengths", "h", "c", "", "W_scale", "zero_points", "R_scale", "zero_points"],
            ["Y", "Y_h", "Y_c"],
            domain="com.microsoft",
            hidden_size=lstm.hidden_size,
            direction="bidirectional" if lstm.bidirectional else "forward",
        )
        input_types: dict[str, int] = dict.fromkeys(("X", "h", "c"), TensorProto.FLOAT) | {"lengths": TensorProto.INT32}
        self._session = _create_session([node], input_types, quantize_lstm_weights(lstm))

    def forward(
        self, inputs: Tensor, state: tuple[Tensor, ...] | None = None, lengths: Tensor | None = None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Run like `nn.LSTM`, except that a padded batch comes with its `lengths` instead of being packed."""
        max_length, batch_size, _ = inputs.shape
        if state is None:
            state = inputs.new_zeros(2, self._direction_count, batch_size, self._hidden_size).unbind()
        if lengths is None:
            lengths = torch.full((batch_size,), max_length)
        tensors = {"X": inputs, "h": state[0], "c": state[1], "lengths": lengths.int()}
        results = self._session.run(None, {name: tensor.contiguous().numpy() for name, tensor in tensors.items()})
        outputs, *final_state = map(torch.from_numpy, results)
        return outputs.transpose(1, 2).flatten(2), tuple(final_state)


@torch.no_grad()
def quantize_linear_layers(network: nn.Module, run_sample: Callable[[], object]) -> None:
    """Replace the large linear layers of `network`. `run_sample` runs it on ordinary text, to find outlier channels."""
    sample_inputs: dict[nn.Module, list[Tensor]] = {
        module: []
        for module in network.modules()
        if type(module) is nn.Linear and module.weight.numel() >= MIN_QUANTIZED_WEIGHTS
    }

    def record_inputs(module: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        sample_inputs[module].append(arguments[0].flatten(0, -2))

    hooks = [module.register_forward_pre_hook(record_inputs) for module in sample_inputs]
    run_sample()
    for hook in hooks:
        hook.remove()
    for module in list(network.modules()):
        for name, child in module.named_children():
            calls = sample_inputs.get(child, [])
            # A shared layer, as in ALBERT, has a different input mean at each call, so it stays in float32.
            if isinstance(child, nn.Linear) and len(calls) == 1 and len(calls[0]) > 1:
                setattr(module, name, QuantizedLinear(child, calls[0]))
