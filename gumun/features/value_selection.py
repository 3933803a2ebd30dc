"""A vocabulary of limited size, filled with the feature values that have the highest scores."""

from collections.abc import Mapping

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.features.vocabulary import Vocabulary


def select_vocabulary(
    candidates: Mapping[str, tuple[StringArray, np.ndarray]], max_size: int, initial: Vocabulary | None
) -> Vocabulary:
    """Return the values of `initial`, and as many of the best `candidates` as fit.

    Args:
        candidates: For each feature, its distinct values and their scores.
        max_size: The limit on the number of ids, or 0 for none. The values of `initial` stay even if they exceed it.
        initial: The vocabulary of the model that is fine-tuned.
    """
    initial_values = {name: list(initial.get_value_ids(name) if initial else ()) for name in candidates}
    new_values = {}
    new_scores = []
    for name, (values, scores) in candidates.items():
        is_new = ~values.isin(initial_values[name])
        new_values[name] = values[is_new]
        new_scores.append(scores[is_new])

    all_scores = np.concatenate(new_scores)
    is_selected = np.ones(len(all_scores), bool)
    if max_size:
        capacity = max(0, max_size - (initial.size if initial else len(candidates)))
        is_selected[np.argsort(-all_scores, stable=True)[capacity:]] = False
    masks = np.split(is_selected, np.cumsum([len(scores) for scores in new_scores])[:-1])
    return Vocabulary.from_values(
        {
            name: sorted([*initial_values[name], *values[mask].tolist()])
            for (name, values), mask in zip(new_values.items(), masks, strict=True)
        }
    )
