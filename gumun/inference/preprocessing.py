"""The part of a packed backend's work that needs no network, so that worker processes can do it without PyTorch."""

from dataclasses import dataclass, replace

import numpy as np

from gumun.arrays.segments import compute_offsets
from gumun.features.subword_windows import SubwordWindower, SubwordWindows
from gumun.features.subwords import MAX_SUBWORDS
from gumun.inference.backend import FEATURE_IDS, ArrayBatch, Level


@dataclass(frozen=True)
class RequestPreprocessor:
    """Narrows a request's feature ids to int32, and adds the windows of the network's transformer. It can be pickled.

    Attributes:
        windower: None if the network has no transformer.
        first_subword_column: Where a token's subword ids start among its feature ids.
    """

    windower: SubwordWindower | None = None
    first_subword_column: int = 0

    def preprocess(self, request: ArrayBatch) -> ArrayBatch:
        """Return the request that a packed backend runs. One that is already preprocessed costs nothing."""
        feature_ids = request[FEATURE_IDS].astype(np.int32, copy=False)
        request = replace(request, arrays=request.arrays | {FEATURE_IDS: feature_ids})
        if self.windower is None or Level.WINDOW in request.row_counts:
            return request
        subword_ids = feature_ids[:, self.first_subword_column : self.first_subword_column + MAX_SUBWORDS]
        windows = self.windower.build_windows(subword_ids, request.sentence_lengths)
        position_counts = np.diff(compute_offsets(windows.window_lengths)[compute_offsets(windows.window_counts)])
        return (
            request.add_arrays(Level.TOKEN, subword_counts=windows.subword_counts)
            .add_arrays(Level.WINDOW, windows.window_counts, window_lengths=windows.window_lengths)
            .add_arrays(Level.SUBWORD, position_counts, input_ids=windows.input_ids, is_selected=windows.is_selected)
        )


def get_subword_windows(request: ArrayBatch) -> SubwordWindows | None:
    """Return the windows that `RequestPreprocessor` added to `request`, if any."""
    if Level.WINDOW not in request.row_counts:
        return None
    return SubwordWindows(
        request.row_counts[Level.WINDOW],
        request["window_lengths"],
        request["input_ids"],
        request["is_selected"],
        request["subword_counts"],
    )
