"""A linear-chain conditional random field (Lafferty et al. 2001) over valid BIO sequences.

The partition function is computed on probabilities, so that each step is a matrix product. float64 provides the
range for that.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gumun.decoding.viterbi import OUTSIDE_ID, ViterbiDecoder, build_transition_mask

# A tree reduction needs few operations, but its time grows with the cube of the tag count instead of the square.
MAX_TAGS_FOR_TREE_REDUCTION = 32


class CRF(nn.Module):
    """Learned transition scores, `[previous_tag, next_tag]`. The start of a sentence counts as O."""

    transition_mask: Tensor

    def __init__(self, tag_names: Sequence[str]) -> None:
        super().__init__()
        self.tag_names = tag_names
        self.transitions = nn.Parameter(torch.zeros(len(tag_names), len(tag_names)))
        self.register_buffer("transition_mask", torch.from_numpy(build_transition_mask(tag_names)), persistent=False)

    def compute_loss(self, scores: Tensor, tag_ids: Tensor) -> Tensor:
        """Return the negative log likelihood of `tag_ids`, summed over a batch without padding.

        Args:
            scores: Emission scores, `[length, batch_size, tag_count]`.
            tag_ids: The gold tags, `[length, batch_size]`.
        """
        scores = scores.double()
        previous_tag_ids = pad(tag_ids, (0, 0, 1, -1), value=OUTSIDE_ID)
        transition_indices = (previous_tag_ids * len(self.tag_names) + tag_ids).flatten()
        transition_score = self.transitions.flatten().index_select(0, transition_indices).sum()
        emission_score = scores.gather(2, tag_ids[..., None]).sum()
        return (self._sum_log_partitions(scores) - emission_score - transition_score).float()

    def _sum_log_partitions(self, scores: Tensor) -> Tensor:
        max_scores = scores.detach().amax(2, keepdim=True)
        emissions = (scores - max_scores).exp()
        transitions = self.transitions.double().exp() * self.transition_mask
        reduce = _reduce_as_tree if len(self.tag_names) <= MAX_TAGS_FOR_TREE_REDUCTION else _reduce_sequentially
        return reduce(emissions, transitions) + max_scores.sum()

    def create_decoder(self) -> ViterbiDecoder:
        """Return a decoder with the current transition scores."""
        return ViterbiDecoder(self.tag_names, self.transitions.detach().float().cpu().numpy())


def _reduce_sequentially(emissions: Tensor, transitions: Tensor) -> Tensor:
    """Return the batch's summed log partition function, by the forward algorithm."""
    incoming = transitions[OUTSIDE_ID]
    normalizers = []
    for step_emissions in emissions.unbind():
        probabilities = incoming * step_emissions
        normalizers.append(probabilities.sum(1, keepdim=True))
        incoming = (probabilities / normalizers[-1]) @ transitions
    return torch.stack(normalizers).log().sum()


def _reduce_as_tree(emissions: Tensor, transitions: Tensor) -> Tensor:
    """Return the batch's summed log partition function, by multiplying adjacent steps until one matrix remains."""
    matrices = transitions * emissions[:, :, None]  # [length, batch_size, previous_tag, next_tag]
    identity = torch.eye(len(transitions), dtype=matrices.dtype, device=matrices.device).expand_as(matrices[:1])
    normalizers = []
    while len(matrices) > 1:
        if len(matrices) % 2:
            matrices = torch.cat([matrices, identity])
        left_matrices, right_matrices = matrices.unflatten(0, (-1, 2)).unbind(1)
        products = left_matrices @ right_matrices
        maxima = products.detach().amax((2, 3), keepdim=True)
        matrices = products / maxima
        normalizers.append(maxima.flatten())
    return torch.cat([*normalizers, matrices[0, :, OUTSIDE_ID].sum(1)]).log().sum()
