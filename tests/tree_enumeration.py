"""A brute-force oracle for the tree decoders."""

from functools import cache
from itertools import product

import numpy as np
from helpers import is_head_final, is_projective, is_tree

from gumun.document.trees import TreeConstraint

_CHECKS = {
    TreeConstraint.HEAD_FINAL: is_head_final,
    TreeConstraint.PROJECTIVE: is_projective,
    TreeConstraint.NON_PROJECTIVE: is_tree,
}


def is_valid_tree(heads, constraint):
    return is_tree(heads) and _CHECKS[constraint](heads)


@cache
def enumerate_trees(length, constraint):
    """Return the one-based heads of every tree, as `[tree_count, length]`."""
    candidates = map(list, product(range(length + 1), repeat=length))
    return np.array([heads for heads in candidates if heads.count(0) == 1 and is_valid_tree(heads, constraint)])
