"""Int8 layers for exported graphs, whose result for a sentence does not depend on the other sentences in its batch.

Each layer is one of ONNX Runtime's quantized operators, so it can only be exported, not run in PyTorch.

A linear layer's input scale is a constant. The LSTM operator always derives its scales from the minimum and maximum of
the whole batch. Its input and its hidden state therefore gain two constant channels at the limits of their ranges,
with zero weights, so that those never change.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.onnx.ops import symbolic

from gumun.inference.quantization import quantize_lstm_weights, quantize_weights

_CONSTANT_UNITS = 2  # at the end of each direction's hidden state, at +1 and -1
_SATURATED = 30.0  # sigmoid and tanh of this are 1 in float32


class FixedRangeLinear(nn.Module):
    """An int8 linear layer, whose inputs are clipped to `input_range`. That range must include zero."""

    weight: Tensor
    weight_scales: Tensor
    bias: Tensor
    input_scale: Tensor
    zero_point: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, input_range: tuple[float, float]) -> None:
        super().__init__()
        minimum, maximum = input_range
        input_scale = (maximum - minimum) / 255
        quantized_weight, weight_scales = quantize_weights(weight.detach())
        self.register_buffer("weight", quantized_weight)
        self.register_buffer("weight_scales", weight_scales)
        self.register_buffer("bias", bias.detach())
        self.register_buffer("input_scale", torch.tensor(input_scale))
        self.register_buffer("zero_point", torch.tensor(round(-minimum / input_scale), dtype=torch.uint8))

    def forward(self, inputs: Tensor) -> Tensor:
        quantized_inputs = symbolic(
            "QuantizeLinear", (inputs, self.input_scale, self.zero_point), dtype=torch.uint8, shape=inputs.shape
        )
        return symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (quantized_inputs, self.weight, self.input_scale, self.weight_scales, self.zero_point, None, self.bias),
            dtype=torch.float32,
            shape=(*inputs.shape[:-1], len(self.bias)),
            version=1,
        )


def create_state_projection(linear: nn.Linear) -> FixedRangeLinear:
    """Return `linear` as an int8 layer that takes the output of a `FixedRangeLSTM`."""
    return FixedRangeLinear(_add_constant_unit_columns(linear.weight), linear.bias, (-1, 1))


class FixedRangeLSTM(nn.Module):
    """An int8 one-layer BiLSTM, whose output has two constant units at the end of each direction.

    Args:
        input_limit: The greatest magnitude of an input, or None if the input is another `FixedRangeLSTM`'s output.
    """

    def __init__(self, lstm: nn.LSTM, input_limit: float | None) -> None:
        super().__init__()
        self._input_limit = input_limit
        self._hidden_size = lstm.hidden_size + _CONSTANT_UNITS
        weights = _add_constant_units(lstm, takes_states=input_limit is None)
        widened_lstm = nn.LSTM(weights["weight_ih_l0"].shape[1], self._hidden_size, bidirectional=True, device="meta")
        widened_lstm.load_state_dict(weights, assign=True)
        for name, constant in quantize_lstm_weights(widened_lstm).items():
            self.register_buffer(name, constant)
        self.initial_state = pad(torch.tensor([1.0, -1.0]), (lstm.hidden_size, 0))

    def forward(self, inputs: Tensor) -> tuple[Tensor, None]:
        length, batch_size, _ = inputs.shape
        if self._input_limit is not None:
            limits = torch.tensor([self._input_limit, -self._input_limit])
            inputs = torch.cat([inputs, limits.expand(length, batch_size, 2)], 2)
        hidden = self.initial_state.expand(2, batch_size, self._hidden_size)
        weights = [self.get_buffer(name) for name in ("W", "R", "B")]
        scales = [self.get_buffer(name) for name in ("W_scale", "zero_points", "R_scale", "zero_points")]
        outputs = symbolic(
            "com.microsoft::DynamicQuantizeLSTM",
            (inputs, *weights, None, hidden, hidden * _SATURATED, None, *scales),
            {"hidden_size": self._hidden_size, "direction": "bidirectional"},
            dtype=torch.float32,
            shape=(length, 2, batch_size, self._hidden_size),
            version=1,
        )
        return outputs.transpose(1, 2).flatten(2), None


def _add_constant_unit_columns(weight: Tensor) -> Tensor:
    return pad(weight.unflatten(-1, (2, -1)), (0, _CONSTANT_UNITS)).flatten(-2)


def _add_constant_units(lstm: nn.LSTM, takes_states: bool) -> dict[str, Tensor]:
    """Return the weights of an equivalent LSTM that has the constant units, and ignores the constant inputs."""
    weights = {}
    for name, value in lstm.state_dict().items():
        if name.startswith("bias"):
            gates = pad(value.unflatten(0, (4, -1)), (0, _CONSTANT_UNITS))
            # The input gate is closed and the forget and output gates are open, so the cell keeps its initial value.
            gates[:, -_CONSTANT_UNITS:] = torch.tensor([-1, 1, 0, 1])[:, None] * _SATURATED / 2
        else:
            if takes_states and name.startswith("weight_ih"):
                widened = _add_constant_unit_columns(value)
            else:
                widened = pad(value, (0, _CONSTANT_UNITS))
            gates = pad(widened.unflatten(0, (4, -1)), (0, 0, 0, _CONSTANT_UNITS))
        weights[name] = gates.flatten(0, 1)
    return weights
