"""Finding GPUs without importing PyTorch, which takes seconds."""

import ctypes
import runpy
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@cache
def has_cuda_driver() -> bool:
    """Return whether PyTorch is a CUDA build that the installed driver supports. This initializes no GPU."""
    torch_spec = find_spec("torch")
    try:
        driver = ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        return False
    if torch_spec is None or torch_spec.origin is None:
        return False
    build_version = runpy.run_path(str(Path(torch_spec.origin).with_name("version.py")))["cuda"]  # such as "12.8"
    driver_version = ctypes.c_int()  # such as 12080
    driver.cuDriverGetVersion(ctypes.byref(driver_version))
    return build_version is not None and int(build_version.partition(".")[0]) <= driver_version.value // 1000


@cache
def count_gpus() -> int:
    """Return the number of GPUs that PyTorch could use, as restricted by `CUDA_VISIBLE_DEVICES`."""
    if not has_cuda_driver():
        return 0
    driver = ctypes.CDLL(_DRIVER_LIBRARY)
    gpu_count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(gpu_count))
    return 0 if status else gpu_count.value
