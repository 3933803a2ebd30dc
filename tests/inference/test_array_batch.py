import pickle

import numpy as np

from gumun.inference.backend import ArrayBatch, Level


def build_batch(*sentences):
    """Return a batch with one row for each sentence, word and character of `sentences`."""
    words = [sentence.split() for sentence in sentences]
    characters = ["".join(sentence_words) for sentence_words in words]
    return (
        ArrayBatch.create(np.array(list(map(len, words))), words=np.concatenate(words))
        .add_arrays(Level.SENTENCE, texts=np.array(sentences))
        .add_arrays(Level.CHARACTER, np.array(list(map(len, characters))), letters=np.array(list("".join(characters))))
    )


def convert_to_lists(batch):
    return {name: array.tolist() for name, array in (batch.arrays | batch.row_counts).items()}


def test_concatenate_joins_every_level():
    batch = ArrayBatch.concatenate([build_batch("ab c"), build_batch("d", "e fg")])

    assert batch["words"].tolist() == ["ab", "c", "d", "e", "fg"]
    assert batch["texts"].tolist() == ["ab c", "d", "e fg"]
    assert batch["letters"].tolist() == list("abcdefg")
    assert batch.row_counts[Level.CHARACTER].tolist() == [3, 1, 3]
    assert batch.sentence_count == 3
    assert batch.token_count == 5


def test_split_inverts_concatenate():
    first, second = build_batch("ab c", "d", "e fg").split([1, 2])

    assert convert_to_lists(first) == convert_to_lists(build_batch("ab c"))
    assert convert_to_lists(second) == convert_to_lists(build_batch("d", "e fg"))


def test_batch_can_be_pickled():
    batch = build_batch("ab c")

    assert convert_to_lists(pickle.loads(pickle.dumps(batch))) == convert_to_lists(batch)
