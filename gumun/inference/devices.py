"""Choosing the device that PyTorch runs on, and its precision."""

import torch

from gumun.errors import GumunError, check_choice


def find_device(device: str) -> torch.device:
    """Resolve `auto`, `cpu` or `cuda`. The GPU is the one that `torch.cuda.set_device` selected, or the first.

    Raises:
        GumunError: `device` is `cuda`, and PyTorch has no GPU.
    """
    check_choice("device", device, ("auto", "cpu", "cuda"))
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if device == "cuda":
        raise _create_missing_gpu_error()
    return torch.device("cpu")


def select_gpu(index: int) -> None:
    """Make `find_device` return GPU number `index`, modulo their count, on this thread.

    Raises:
        GumunError: PyTorch has no GPU.
    """
    if not torch.cuda.is_available():
        raise _create_missing_gpu_error()
    torch.cuda.set_device(index % torch.cuda.device_count())


def _create_missing_gpu_error() -> GumunError:
    cause = "finds no GPU" if torch.version.cuda else "is a CPU-only build"
    return GumunError(f"`device='cuda'`: PyTorch {torch.__version__} {cause}; use `device='cpu'`")


def get_mixed_precision_dtype(device: torch.device) -> torch.dtype | None:
    """Return the 16-bit dtype that `device` computes in natively, if it has one."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None
