"""Exporting trained networks as int8 graphs for ONNX Runtime."""

import copy
import logging
import warnings
from typing import NamedTuple, cast

import onnx_ir
import onnxscript.optimizer
import torch
from onnx import ModelProto
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn
from torch.export import Dim

from gumun.inference.batch_invariance import FixedRangeLSTM, create_state_projection
from gumun.nn.bilstm_encoder import INPUT_LIMIT, BiLSTMEncoder

_OPSET_VERSION = 18
_traced_graphs: dict[str, ModelProto] = {}


class GraphInput(NamedTuple):
    """An example of a graph's input. Its first `dynamic_axis_count` axes vary, and must be longer than 1 here."""

    example: Tensor
    dynamic_axis_count: int


class _ScoringEncoder(nn.Module):
    """A copy of an encoder and a scorer, with the LSTMs and the scorer's `project` layer in int8."""

    def __init__(self, encoder: BiLSTMEncoder, scorer: nn.Module, returns_states: bool) -> None:
        super().__init__()
        self._returns_states = returns_states
        self.norm = copy.deepcopy(encoder.norm).cpu()
        self.layers = nn.ModuleList(
            FixedRangeLSTM(cast(nn.LSTM, layer), INPUT_LIMIT if index == 0 else None)
            for index, layer in enumerate(copy.deepcopy(encoder.layers).cpu())
        )
        self.scorer = copy.deepcopy(scorer).cpu()
        self.scorer.project = create_state_projection(cast(nn.Linear, self.scorer.project))

    def forward(self, embedded: Tensor) -> Tensor | tuple[Tensor, ...]:
        states = self.norm(embedded).clamp(-INPUT_LIMIT, INPUT_LIMIT)
        for layer in self.layers:
            states, _ = layer(states)
        return (*self.scorer(states), states) if self._returns_states else self.scorer(states)


def export_encoder_graph(encoder: BiLSTMEncoder, scorer: nn.Module, returns_states: bool = False) -> bytes:
    """Return a graph from summed embeddings `[length, batch_size, embedding_size]` to the outputs of `scorer`.

    `scorer` must read the encoder's states only through its linear layer `project`. Neither argument is modified.
    With `returns_states`, the last output is those states, as a `create_state_projection` layer takes them.
    """
    embedded = torch.zeros(3, 2, encoder.embedding.embedding_dim)
    return export_graph(_ScoringEncoder(encoder, scorer, returns_states), {"embedded": GraphInput(embedded, 2)})


def export_graph(module: nn.Module, inputs: dict[str, GraphInput]) -> bytes:
    """Return `module` as a serialized ONNX model. It is put in evaluation mode.

    Tracing takes seconds, so a process traces each architecture once. Every tensor that differs between two modules of
    one architecture must therefore be in their state dicts.
    """
    architecture = _describe_architecture(module.eval(), inputs)
    if architecture not in _traced_graphs:
        _traced_graphs[architecture] = _trace_graph(module, inputs)
    model = onnx_ir.from_proto(_traced_graphs[architecture])
    for name, weight in module.state_dict().items():
        if name in model.graph.initializers:
            model.graph.initializers[name].const_value = onnx_ir.tensor(weight.numpy(), name=name)
    onnxscript.optimizer.optimize(model)
    ClearMetadataAndDocStringPass()(model)  # stack traces hold the paths of the exporting machine
    return onnx_ir.to_proto(model).SerializeToString()


def _describe_architecture(module: nn.Module, inputs: dict[str, GraphInput]) -> str:
    """Return everything that a traced graph depends on, apart from the values of the weights."""
    attributes = [
        (type(child), {name: value for name, value in vars(child).items() if not isinstance(value, dict)})
        for child in module.modules()
    ]
    weight_types = [(name, weight.shape, weight.dtype) for name, weight in module.state_dict().items()]
    return repr((attributes, weight_types, inputs))


def _trace_graph(module: nn.Module, inputs: dict[str, GraphInput]) -> ModelProto:
    """Return a graph whose initializers have the names of the state dict, because no constant is folded yet."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is not installed
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module,
            tuple(example for example, _ in inputs.values()),
            dynamo=True,
            opset_version=_OPSET_VERSION,
            input_names=list(inputs),
            dynamic_shapes=[dict.fromkeys(range(axis_count), Dim.DYNAMIC) for _, axis_count in inputs.values()],
            optimize=False,
            verbose=False,
        )
    assert program is not None
    return program.model_proto
