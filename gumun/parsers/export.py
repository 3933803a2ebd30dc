"""Exporting a biaffine parser as graphs for ONNX Runtime."""

import copy
from typing import cast

import torch
from torch import Tensor, nn

from gumun.inference.onnx_export import GraphInput, export_encoder_graph, export_graph
from gumun.parsers.biaffine import BiaffineScorer
from gumun.parsers.config import get_graph_names
from gumun.parsers.network import ParserNetwork
from gumun.taggers.morphology.config import get_morphology_graph_name
from gumun.taggers.morphology.export import export_morphology_graph


class _LabelScorer(nn.Module):
    def __init__(self, scorer: BiaffineScorer) -> None:
        super().__init__()
        self.scorer = copy.deepcopy(scorer).cpu()

    def forward(self, label_states: Tensor, parents: Tensor) -> Tensor:
        return self.scorer.compute_label_scores(label_states, parents)


def export_parser_graphs(network: ParserNetwork) -> dict[str, bytes]:
    """Return the arc, label and morphology graphs of each treebank, by file name. They hold no embeddings."""
    files = {}
    for treebank_index in range(len(network.decoders)):
        scorer = cast(BiaffineScorer, network.get_decoder(treebank_index))
        arc_graph_name, label_graph_name = get_graph_names(treebank_index)
        files[arc_graph_name] = export_encoder_graph(network.encoder, scorer, returns_states=bool(network.morphology))
        files[label_graph_name] = export_label_graph(scorer)
        if network.morphology:
            graph = export_morphology_graph(network.get_morphology_network(treebank_index))
            files[get_morphology_graph_name(treebank_index)] = graph
    return files


def export_label_graph(scorer: BiaffineScorer) -> bytes:
    """Return `scorer.compute_label_scores` as a graph whose inputs are `states` and `parents`."""
    inputs = {"states": GraphInput(torch.zeros(3, scorer.state_size), 1), "parents": GraphInput(torch.arange(3), 1)}
    return export_graph(_LabelScorer(scorer), inputs)
