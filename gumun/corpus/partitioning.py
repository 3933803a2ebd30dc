"""Assignment of sentences to partitions, such that no text is in two of them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from gumun.arrays.types import BoolArray, IntArray
from gumun.document.word_table import Column, WordTable
from gumun.errors import GumunError


def hash_sentence_texts(table: WordTable) -> list[bytes]:
    """Return a digest of each sentence's text that ignores tokenization, spacing and Unicode composition."""
    texts = ("".join(text.decode().split()) for text in table.join_by_sentence(table.get_column(Column.FORM)))
    return [blake2b(unicodedata.normalize("NFC", text).encode(), digest_size=12).digest() for text in texts]


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Return integers that sum to `total` in proportion to `weights`, by the largest remainder method."""
    exact_sizes = np.array(weights) * total / sum(weights)
    sizes = exact_sizes.astype(int)
    sizes[np.argsort(sizes - exact_sizes, kind="stable")[: total - sizes.sum()]] += 1
    return sizes.tolist()


def assign_partitions(groups: Sequence[bytes], sizes: Sequence[int], seed: int) -> IntArray:
    """Return each sentence's partition, as an index into `sizes`. Sentences with equal `groups` stay together.

    Groups are taken in the order of a seeded hash, which is the same on every machine and for any order of input.
    """
    group_sizes = Counter(groups)
    salt = str(seed).encode() + b"\0"
    shuffled_groups = sorted(group_sizes, key=lambda group: blake2b(salt + group, digest_size=8).digest())
    remaining_capacity = list(sizes)
    partition_by_group = {}
    oversized_groups = []
    fill_order = range(len(sizes) - 1, -1, -1)  # test and dev first, because their sizes must be exact
    for group in shuffled_groups:
        partition = next((index for index in fill_order if group_sizes[group] <= remaining_capacity[index]), None)
        if partition is None:
            oversized_groups.append(group)
        else:
            partition_by_group[group] = partition
            remaining_capacity[partition] -= group_sizes[group]
    for group in sorted(oversized_groups, key=group_sizes.__getitem__):
        if empty_partitions := [index for index, size in enumerate(sizes) if 0 < size == remaining_capacity[index]]:
            partition = min(empty_partitions, key=remaining_capacity.__getitem__)
        else:
            partition = max(fill_order, key=remaining_capacity.__getitem__)
        partition_by_group[group] = partition
        remaining_capacity[partition] -= group_sizes[group]
    return np.array([partition_by_group[group] for group in groups], np.int64)


def select_dev_set(keys: Sequence[bytes], fraction: float, seed: int) -> BoolArray:
    """Return which sentences to hold out as the dev set. Those with equal `keys` stay together.

    Raises:
        GumunError: The training set or the dev set would be empty.
    """
    dev_size = max(1, round(fraction * len(keys)))
    is_dev = assign_partitions(keys, [len(keys) - dev_size, dev_size], seed) == 1
    if is_dev.all() or not is_dev.any():
        raise GumunError(
            f"too few different sentences to hold out a dev set, got {len(set(keys))}; add sentences, or pass `dev`"
        )
    return is_dev


def merge_connected_groups(groups: Sequence[bytes], links: Sequence[bytes]) -> list[bytes]:
    """Return `groups`, with those that have an element of `links` in common merged under their smallest name."""
    parents = {group: group for group in groups}

    def find_root(group: bytes) -> bytes:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    first_group_by_link: dict[bytes, bytes] = {}
    for group, link in zip(groups, links, strict=True):
        smaller_root, larger_root = sorted([find_root(group), find_root(first_group_by_link.setdefault(link, group))])
        parents[larger_root] = smaller_root
    return [find_root(group) for group in groups]
