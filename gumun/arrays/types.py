"""Type aliases for NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.float32]
type HashArray = NDArray[np.uint64]
type ByteArray = NDArray[np.uint8]
