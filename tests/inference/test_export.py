import numpy as np
import onnx
import pytest
import torch
from helpers import DATA

from gumun.features.featurizer import Featurizer
from gumun.inference.onnx_backend import open_session
from gumun.inference.quantization import QuantizedLSTM
from gumun.nn.layers import run_packed_rnn
from gumun.parsers.config import read_parser_config
from gumun.parsers.export import export_parser_graphs
from gumun.parsers.network import ParserNetwork

MODEL = DATA / "model-format-2"  # its graphs were exported by release 0.3.0


@pytest.fixture(scope="module")
def network():
    config = read_parser_config(MODEL)
    return ParserNetwork.load(MODEL, config, Featurizer.load(MODEL, config.settings.encoder)).requires_grad_(False)


@pytest.fixture(scope="module")
def graphs(network):
    return export_parser_graphs(network)


def list_int8_weight_shapes(graph):
    """Return the shapes of the quantized matrices. A tensor of zero points is all zero."""
    arrays = map(onnx.numpy_helper.to_array, onnx.load_from_string(graph).graph.initializer)
    return sorted(array.shape for array in arrays if array.dtype == np.int8 and array.any())


def generate_embeddings(network, length, batch_size):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(length, batch_size, network.encoder.settings.embedding_size, generator=generator)


def test_same_layers_are_int8_as_in_previous_release(graphs, network):
    assert sorted(graphs) == sorted(path.name for path in MODEL.glob("*.onnx"))
    assert len(list_int8_weight_shapes(graphs["arcs.onnx"])) == 2 * len(network.encoder.layers) + 1
    for name, graph in graphs.items():
        assert list_int8_weight_shapes(graph) == list_int8_weight_shapes((MODEL / name).read_bytes())


@pytest.mark.parametrize(("treebank_index", "suffix"), [(0, ""), (1, "-2")])
@pytest.mark.parametrize(("length", "batch_size"), [(1, 1), (1, 4), (7, 1), (40, 5)])
def test_graphs_match_pytorch_for_any_shape(graphs, network, treebank_index, suffix, length, batch_size):
    decoder = network.get_decoder(treebank_index)
    embedded = generate_embeddings(network, length, batch_size)
    expected_scores, expected_states = decoder(network.encoder(embedded))
    word_states = expected_states.flatten(0, 1)
    parents = torch.arange(len(word_states)).flip(0)

    scores, states = open_session(graphs[f"arcs{suffix}.onnx"]).run(None, {"embedded": embedded.numpy()})
    label_inputs = {"states": word_states.contiguous().numpy(), "parents": parents.numpy()}
    (label_scores,) = open_session(graphs[f"labels{suffix}.onnx"]).run(None, label_inputs)

    assert scores == pytest.approx(expected_scores.numpy(), abs=0.05 * float(expected_scores.abs().max()) + 0.05)
    assert states == pytest.approx(expected_states.numpy(), abs=0.05 * float(expected_states.abs().max()))
    assert label_scores == pytest.approx(decoder.compute_label_scores(word_states, parents).numpy(), abs=0.01)


def test_int8_layers_are_batch_invariant(graphs, network):
    session = open_session(graphs["arcs.onnx"])
    embedded = generate_embeddings(network, 12, 8).numpy()
    embedded[:, 0, 0] = 1000  # an outlier, which would change a scale that depends on the batch

    batch_scores, batch_states = session.run(None, {"embedded": embedded})

    for index in range(8):
        scores, states = session.run(None, {"embedded": embedded[:, [index]]})
        assert np.array_equal(states[0], batch_states[index])
        assert scores[0] == pytest.approx(batch_scores[index], abs=1e-4)


def test_export_is_repeatable_and_has_no_local_paths(graphs, network):
    assert export_parser_graphs(network) == graphs
    assert not any(b".py" in graph for graph in graphs.values())


@torch.no_grad()
def test_quantized_lstm_matches_pytorch_on_padded_batch():
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(20, 12, bidirectional=True)
    inputs = torch.randn(6, 3, 20)
    lengths = torch.tensor([6, 4, 1])

    outputs = run_packed_rnn(QuantizedLSTM(lstm), inputs, lengths)

    assert torch.allclose(outputs, run_packed_rnn(lstm, inputs, lengths), atol=0.03)


@torch.no_grad()
def test_quantized_lstm_continues_from_initial_state():
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(20, 12)
    inputs = torch.randn(6, 3, 20)
    initial_state = torch.rand(2, 1, 3, 12).unbind()

    _, final_state = QuantizedLSTM(lstm)(inputs, initial_state)

    assert torch.allclose(torch.stack(final_state), torch.stack(lstm(inputs, initial_state)[1]), atol=0.03)
