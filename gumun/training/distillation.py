"""The cache of a teacher model's labels, which a resumed or repeated run does not compute again."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from gumun.errors import GumunError
from gumun.io.atomic import open_output
from gumun.model_store.directory import hash_weights
from gumun.model_store.resolution import ModelReference
from gumun.training.reporter import TrainingReporter

_WORDS_PER_MESSAGE = 100_000


class TeacherCache:
    """One file of labels for each batch of text, named by a digest of the teacher's weights and the batch.

    Attributes:
        model: The teacher.
        word_count: The number of words in the batches so far.
    """

    def __init__(self, model: ModelReference, directory: Path, reporter: TrainingReporter) -> None:
        self.model = model
        self.word_count = 0
        self._directory = directory
        self._reporter = reporter
        self._entry_names: list[str] = []

    @cached_property
    def _weights_digest(self) -> bytes:
        return hash_weights(self.model.directory)

    @property
    def digest(self) -> bytes:
        """A digest of the teacher and the batches so far, for a run's fingerprint."""
        return hashlib.sha256("".join(self._entry_names).encode()).digest()

    def get_labels[T](
        self, key: bytes, suffix: str, word_count: int, compute: Callable[[], bytes], parse: Callable[[Path], T]
    ) -> T:
        """Return the labels of one batch, which are computed only if they are not cached.

        Args:
            key: Everything but the teacher's weights that determines the labels.
            suffix: The suffix of the cache file, such as `.jsonl`.
            word_count: The number of words in the batch, for progress messages.
            compute: Runs the teacher, and returns the serialized labels.
            parse: Reads a cache file.

        Raises:
            GumunError: If `parse` fails.
        """
        if not self._entry_names:
            self._reporter.log_message(f"The teacher's labels are cached in {self._directory}, and are used again.")
        name = hashlib.sha256(self._weights_digest + key).hexdigest()[:32]
        self._entry_names.append(name)
        path = self._directory / f"{name}{suffix}"
        if not path.exists():
            data = compute()
            with open_output(path) as file:
                file.write(data)
        previous_count = self.word_count
        self.word_count += word_count
        if self.word_count // _WORDS_PER_MESSAGE > previous_count // _WORDS_PER_MESSAGE:
            self._reporter.log_message(f"The teacher has labelled {self.word_count:,} words.")
        try:
            return parse(path)
        except MemoryError:
            raise
        except Exception as error:  # each serialization library raises its own errors
            raise GumunError(f"{path}: these labels are damaged; delete the file to compute them again") from error

    def check_not_empty(self) -> None:
        """Raise `GumunError` if no batch has had a word. A recipe calls this after the last batch."""
        if not self.word_count:
            raise GumunError("`unlabelled` has no sentence to label")
