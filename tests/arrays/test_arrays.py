"""The array primitives, compared with plain Python."""

from itertools import accumulate

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gumun.arrays.batching import batch_by_length, compute_padded_indices
from gumun.arrays.hash_table import HashTable
from gumun.arrays.segments import (
    compute_offsets,
    compute_segment_ids,
    compute_segment_positions,
    concatenate_ranges,
    count_per_segment,
)
from gumun.arrays.strings import StringArray

STRINGS = st.lists(st.text("가나a0 9+_\0😀", max_size=12), max_size=30)
SENTENCE_LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=40)


def to_array(values):
    return np.array(values, np.int64)


@given(STRINGS)
def test_string_array_matches_list_of_strings(strings):
    array = StringArray.from_strings(strings)

    distinct_strings, codes = array.factorize()

    assert array.tolist() == strings
    assert [distinct_strings[code] for code in codes] == strings
    assert len(distinct_strings) == len(set(strings))
    assert array.map(str.upper).tolist() == [string.upper() for string in strings]
    assert array.is_empty().tolist() == [string in ("", "_") for string in strings]


@given(STRINGS)
def test_parse_integers_accepts_up_to_nine_digits(strings):
    expected = [int(string) if string.isdigit() and len(string) < 10 else -1 for string in strings]

    assert StringArray.from_strings(strings).parse_integers().tolist() == expected


@given(STRINGS, STRINGS)
def test_isin_and_concatenate_match_lists(strings, other_strings):
    arrays = [StringArray.from_strings(strings), StringArray.from_strings(other_strings)]

    assert arrays[0].isin(other_strings).tolist() == [string in other_strings for string in strings]
    assert StringArray.concatenate(arrays).tolist() == strings + other_strings


@given(STRINGS)
def test_replace_at_returns_changed_copy(strings):
    array = StringArray.from_strings(strings)
    expected = list(strings)
    expected[::2] = [f"새{string}" for string in strings[::2]]

    replaced = array.replace_at(slice(None, None, 2), StringArray.from_strings(expected[::2]))

    assert replaced.tolist() == expected
    assert array.tolist() == strings


@given(st.lists(st.integers(-1, 5000)))
def test_from_integers_formats_decimals(values):
    expected = ["_" if value == -1 else str(value) for value in values]

    assert StringArray.from_integers(to_array(values)).tolist() == expected


@given(st.lists(st.lists(st.booleans(), max_size=6), max_size=12))
def test_segment_functions_match_nested_lists(segments):
    lengths = to_array([len(segment) for segment in segments])
    mask = np.array([value for segment in segments for value in segment], bool)

    assert compute_offsets(lengths).tolist() == list(accumulate(lengths.tolist(), initial=0))
    assert count_per_segment(mask, lengths).tolist() == [sum(segment) for segment in segments]
    assert compute_segment_ids(lengths).tolist() == [index for index, segment in enumerate(segments) for _ in segment]
    assert compute_segment_positions(lengths).tolist() == [index for length in lengths for index in range(length)]


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 6))))
def test_concatenate_ranges_matches_range(ranges):
    starts, lengths = to_array(ranges).reshape(-1, 2).T

    assert concatenate_ranges(starts, lengths).tolist() == [
        index for start, length in ranges for index in range(start, start + length)
    ]


# Keys that differ only in their high bits collide in the table.
COLLIDING_KEYS = st.builds(lambda high, low: high << 56 | low, st.integers(0, 255), st.integers(0, 3))


@given(st.lists(COLLIDING_KEYS, unique=True, max_size=40), st.lists(COLLIDING_KEYS, max_size=20))
def test_hash_table_matches_dictionary(keys, other_keys):
    values_by_key = {key: index + 1 for index, key in enumerate(keys)}
    table = HashTable(np.array(keys, np.uint64), to_array(list(values_by_key.values())), default=0)

    values = table.look_up(np.array(keys + other_keys, np.uint64))

    assert values.tolist() == [values_by_key.get(key, 0) for key in keys + other_keys]


@given(SENTENCE_LENGTHS, st.integers(1, 100), st.sampled_from([0, 0.25, 0.5]))
def test_batch_by_length_partitions_sentences_within_limits(lengths, max_tokens, max_padding):
    lengths = to_array(lengths)

    batches = batch_by_length(lengths, max_tokens, max_padding)

    assert sorted(np.concatenate(batches).tolist()) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * lengths[batch].max() <= max_tokens
        assert lengths[batch].min() >= lengths[batch].max() * (1 - max_padding)


@given(SENTENCE_LENGTHS)
def test_padded_indices_select_each_word_once(lengths):
    indices, mask = compute_padded_indices(compute_offsets(to_array(lengths)), np.arange(len(lengths)))

    assert indices[mask].tolist() == list(range(sum(lengths)))
    assert mask.sum(1).tolist() == lengths
    assert indices.max() == sum(lengths) - 1
