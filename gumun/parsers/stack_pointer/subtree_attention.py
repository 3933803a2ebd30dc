"""Graph attention over a partial tree, as in Choi and Lee (2021), "Korean Dependency Parsing Using Stack-Pointer
Networks and Subtree Information".

A word attends to itself, its head and the dependents that it has so far. Unlike in the paper, each layer has a residual
connection: attention treats a word like its neighbors, and would otherwise lose which word is on top of the stack.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

from gumun.parsers.stack_pointer.transition_system import NO_WORD


class _Subgraph(NamedTuple):
    """The nodes and edges of one layer. `edge_targets` index `output_nodes`; the others index the layer's input."""

    output_nodes: Tensor
    edge_sources: Tensor
    edge_targets: Tensor


class _GraphAttentionLayer(nn.Module):
    def __init__(self, size: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.project = nn.Linear(size, size, bias=False)
        self.attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, head_count, size // head_count)))

    def forward(self, nodes: Tensor, subgraph: _Subgraph) -> Tensor:
        """Map `[input_node_count, size]` to `[output_node_count, size]`."""
        output_nodes, sources, targets = subgraph
        values = self.project(nodes).unflatten(1, (self.head_count, -1))
        target_scores, source_scores = (values * self.attention[:, None]).sum(3).float()
        scores = leaky_relu(target_scores[output_nodes][targets] + source_scores[sources], 0.2)

        # A softmax over each node's incoming edges.
        zeros = scores.new_zeros(len(output_nodes), self.head_count)
        indices = targets[:, None].expand_as(scores)
        max_scores = zeros.scatter_reduce(0, indices, scores.detach(), "amax", include_self=False)
        weights = (scores - max_scores[targets]).exp()
        weights = weights / zeros.index_add(0, targets, weights)[targets]

        messages = (values.index_select(0, sources) * weights[..., None].to(values.dtype)).flatten(1)
        aggregated = messages.new_zeros(len(output_nodes), nodes.shape[1]).index_add(0, targets, messages)
        return nodes.index_select(0, output_nodes) + elu(aggregated)


class SubtreeAttention(nn.Module):
    def __init__(self, size: int, layer_count: int, head_count: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_GraphAttentionLayer(size, head_count) for _ in range(layer_count))

    def forward(self, words: Tensor, sentence_indices: Tensor, heads: Tensor, tops: Tensor) -> Tensor:
        """Return a vector for the top word of each partial tree. Only words within `layer_count` arcs are computed.

        Args:
            words: `[batch_size, 1 + max_length, size]`, with ROOT first.
            sentence_indices: The sentence of each tree, `[state_count]`.
            heads: As in `ParserStates`, like `tops`.
        """
        is_required = torch.arange(heads.shape[1], device=heads.device) == tops[:, None]
        subgraphs = []
        for _ in self.layers:
            is_required, subgraph = _expand_neighborhood(is_required, heads)
            subgraphs.append(subgraph)
        state_indices, positions = is_required.nonzero(as_tuple=True)
        nodes = words.flatten(0, 1).index_select(0, sentence_indices[state_indices] * words.shape[1] + positions)
        for layer, subgraph in zip(self.layers, reversed(subgraphs), strict=True):
            nodes = layer(nodes, subgraph)
        return nodes


def _expand_neighborhood(output_mask: Tensor, heads: Tensor) -> tuple[Tensor, _Subgraph]:
    """Return a mask of the nodes that those of `output_mask` attend to, and the layer's subgraph."""
    is_attached = (heads != NO_WORD).flatten()
    is_output = output_mask.flatten()
    tree_starts = torch.arange(0, heads.numel(), heads.shape[1], device=heads.device)
    parents = (heads.clamp(min=0) + tree_starts[:, None]).flatten()
    outputs = is_output.nonzero()[:, 0]
    dependents_of_outputs = (is_attached & is_output[parents]).nonzero()[:, 0]
    attached_outputs = (is_attached & is_output).nonzero()[:, 0]
    sources = torch.cat([outputs, dependents_of_outputs, parents[attached_outputs]])
    targets = torch.cat([outputs, parents[dependents_of_outputs], attached_outputs])
    is_input = torch.zeros_like(is_output).index_fill(0, sources, True)
    input_indices = is_input.cumsum(0) - 1
    output_indices = is_output.cumsum(0) - 1
    subgraph = _Subgraph(input_indices[outputs], input_indices[sources], output_indices[targets])
    return is_input.view_as(output_mask), subgraph
