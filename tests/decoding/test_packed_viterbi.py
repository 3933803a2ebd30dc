import numpy as np
import pytest
import torch

from gumun.decoding.packed_viterbi import decode_packed_viterbi
from gumun.decoding.viterbi import ViterbiDecoder, build_tag_names
from gumun.nn.packing import PackedBatch


@pytest.mark.parametrize("max_length", [1, 2, 30])
@pytest.mark.parametrize("constrained_fraction", [0, 0.4])
def test_packed_viterbi_matches_numpy_viterbi(max_length, constrained_fraction):
    rng = np.random.default_rng(0)
    tag_names = build_tag_names(["LC", "PS", "OG"])
    decoder = ViterbiDecoder(tag_names, rng.normal(size=(7, 7)).astype(np.float32))
    lengths = rng.integers(1, max_length + 1, 100)
    scores = rng.integers(0, 4, (lengths.sum(), 7)).astype(np.float32)
    continues_token = rng.random(len(scores)) < constrained_fraction
    batch = PackedBatch(torch.zeros(len(scores), 1), lengths, 1000)

    tag_ids = decode_packed_viterbi(
        batch.pack(torch.from_numpy(scores)),
        batch.pack(torch.from_numpy(continues_token).long()),
        torch.from_numpy(decoder.transitions),
    )

    assert batch.unpack(tag_ids).tolist() == decoder.decode(scores, lengths, continues_token).tolist()
