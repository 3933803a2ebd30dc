"""The progress that a training run reports to its caller."""

import logging
from typing import NamedTuple

logger = logging.getLogger(__name__)


class EpochResult(NamedTuple):
    epoch: int  # from 1
    epoch_count: int
    loss: float  # the mean for each word
    scores: dict[str, float]
    is_best: bool
    seconds: float


class TrainingReporter:
    """A reporter that logs messages and ignores progress. A subclass overrides what it displays."""

    def log_message(self, message: str) -> None:
        logger.info("%s", message)

    def report_progress(self, fraction: float) -> None:
        """Receive the completed fraction of the current stage, after each step."""

    def report_epoch(self, result: EpochResult) -> None:
        """Receive the result of an epoch, after its checkpoint is written."""
