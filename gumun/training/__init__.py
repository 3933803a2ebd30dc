"""The training driver and loop, checkpoints, warm start and distillation. This package knows no task."""
