"""The few operations that differ between NumPy arrays and PyTorch tensors, so that each algorithm is written once.

A function that takes an `Array` returns arrays of the same library and on the same device. This module does not import
PyTorch.
"""

import sys
from typing import Any

import numpy as np

type Array = Any  # a NumPy array or a PyTorch tensor


def get_namespace(array: Array) -> Any:
    """Return the `numpy` or the `torch` module, whichever `array` belongs to."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def create_range(stop: int, like: Array) -> Array:
    """Return `0, 1, ..., stop - 1` on the device of `like`."""
    return get_namespace(like).arange(stop, device=like.device)


def find_maximum(array: Array) -> tuple[Array, Array]:
    """Return the maximum along the last axis, and the index of its first occurrence."""
    if not isinstance(array, np.ndarray):
        values, indices = array.max(-1)
        return values, indices
    indices = array.argmax(-1)
    row_starts = np.arange(0, array.size, array.shape[-1]).reshape(indices.shape)
    return array.take(indices + row_starts), indices


def compute_softmax(logits: Array) -> Array:
    """Return the softmax along the last axis."""
    if not isinstance(logits, np.ndarray):
        return logits.softmax(-1)
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def convert_dtype(array: Array, dtype_name: str) -> Array:
    """Return `array` with the dtype that both libraries call `dtype_name`."""
    xp = get_namespace(array)
    return xp.asarray(array, dtype=getattr(xp, dtype_name))
