"""The rank of this process among those that `torchrun` or `accelerate launch` started to train one model.

The command line imports this module at start-up, so it must import nothing heavy.
"""

import os


def get_world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def get_rank() -> int:
    """Return the global rank. Only rank 0 writes files and reports progress."""
    return int(os.environ.get("RANK", 0)) if get_world_size() > 1 else 0


def get_local_rank() -> int:
    """Return the rank among the processes of this machine."""
    return int(os.environ.get("LOCAL_RANK", 0))
