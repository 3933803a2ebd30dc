"""The one training loop. It knows nothing of what a task predicts, and never waits for the device within an epoch."""

import atexit
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from gumun.arrays.batching import batch_by_length
from gumun.arrays.types import IntArray
from gumun.errors import GumunError
from gumun.inference.devices import get_mixed_precision_dtype
from gumun.model_store.config import TrainingSettings
from gumun.training.checkpoint import Checkpoint, Tensors, TrainerState, get_trainable_state, load_trainable_state
from gumun.training.distributed import get_rank, get_world_size
from gumun.training.reporter import EpochResult, TrainingReporter

# Above 1, a run spends longer at low learning rates, which is when rare features can outlast their weight decay.
_DECAY_POWER = 1.6
_INITIAL_LOSS_SCALE = 1024
_PROCESS_GROUP_TIMEOUT = timedelta(hours=6)  # one process may take far longer than another to read the data


class Task(ABC):
    """A network, its training data and its loss. The loop passes only sentence indices; the task builds the tensors.

    Attributes:
        sentence_lengths: The number of words in each training sentence.
        words_per_epoch: The approximate number of words in an epoch.
    """

    network: nn.Module
    sentence_lengths: IntArray
    words_per_epoch: int

    @abstractmethod
    def sample_epoch(self, epoch: int, rng: np.random.Generator) -> IntArray:
        """Return the sentence indices of an epoch. Sentences of equal length are batched in this order."""

    def create_batches(self, sentence_indices: IntArray, batch_words: int) -> Sequence[IntArray]:
        """Group the sentences of an epoch into batches, which the loop shuffles.

        By default no batch needs padding, which makes PyTorch's LSTM far faster on a CPU.
        """
        return batch_by_length(self.sentence_lengths, batch_words, order=sentence_indices)

    @abstractmethod
    def compute_loss(self, sentence_indices: IntArray, rng: np.random.Generator) -> torch.Tensor:
        """Return the loss of one batch, summed over its words."""

    @abstractmethod
    def evaluate(self) -> tuple[float, dict[str, float]]:
        """Return the dev score that selects the best epoch, and the scores to report."""


class _Step(NamedTuple):
    epoch_fraction: float  # at the middle of the step
    sentence_indices: IntArray
    loss_weight: int


class _LossModule(nn.Module):
    """A task's loss as a module's `forward`, which is what `DistributedDataParallel` wraps."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network = task.network
        self.forward = task.compute_loss


class _Trainer:
    """The optimizer, the gradient scaler and the learning rate schedule of one stage."""

    def __init__(self, task: Task, settings: TrainingSettings, reporter: TrainingReporter) -> None:
        self._task = task
        self._settings = settings
        self._reporter = reporter
        self._device = next(task.network.parameters()).device
        self._dtype = get_mixed_precision_dtype(self._device) if settings.precision == "auto" else None
        self.epoch_count = count_epochs(settings, task.words_per_epoch)
        self.optimizer = _create_optimizer(task.network, settings)
        self._peak_learning_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.scaler = torch.amp.GradScaler(self._device.type, _INITIAL_LOSS_SCALE, enabled=self._dtype == torch.float16)
        self._loss_module = _create_loss_module(task, self._device)

    def train_epoch(self, epoch: int) -> float:
        """Run the zero-based `epoch`, and return its mean loss for each word."""
        # With a seed for each epoch, a resumed run samples what an uninterrupted one would.
        rng = np.random.default_rng([self._settings.seed, epoch])
        torch.manual_seed(int(rng.integers(1 << 62)) + get_rank())
        self._task.network.train()
        total_loss = torch.zeros((), device=self._device)
        sentence_indices = self._task.sample_epoch(epoch, rng)
        batches = self._task.create_batches(sentence_indices, self._settings.batch_words)
        for step in _iterate_steps(batches, rng):
            progress = (epoch + step.epoch_fraction) / self.epoch_count
            self._set_learning_rates(progress)
            total_loss += self._train_step(step, rng)
            self._reporter.report_progress(progress)
        if get_world_size() > 1:
            torch.distributed.all_reduce(total_loss)
        return float(total_loss) / max(1, int(self._task.sentence_lengths[sentence_indices].sum()))

    def _set_learning_rates(self, progress: float) -> None:
        warmup = self._settings.warmup
        factor = progress / warmup if progress < warmup else ((1 - progress) / (1 - warmup)) ** _DECAY_POWER
        for group, peak_rate in zip(self.optimizer.param_groups, self._peak_learning_rates, strict=True):
            group["lr"] = peak_rate * factor

    def _train_step(self, step: _Step, rng: np.random.Generator) -> torch.Tensor:
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype is not None):
            loss: torch.Tensor = self._loss_module(step.sentence_indices, rng) * step.loss_weight
        self.optimizer.zero_grad()
        self.scaler.scale(loss / self._settings.batch_words).backward()
        if self._settings.max_grad_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self._task.network.parameters(), self._settings.max_grad_norm)
        # The fused optimizer skips a step with overflowed gradients on the device, without a synchronization.
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()


def count_epochs(settings: TrainingSettings, words_per_epoch: int) -> int:
    """Return `epochs`, or if it is 0, as many as `max_training_words` and `max_epochs` allow."""
    return settings.epochs or max(1, min(settings.max_epochs, round(settings.max_training_words / words_per_epoch)))


def train_task(
    task: Task,
    settings: TrainingSettings,
    reporter: TrainingReporter,
    checkpoint: Checkpoint | None = None,
    *,
    resume: bool = False,
) -> TrainerState:
    """Train `task.network`, and leave it in evaluation mode with the weights of its best epoch.

    Args:
        task: The network, data and loss.
        settings: The schedule and the optimizer's settings.
        reporter: The receiver of progress.
        checkpoint: The file that is written after each epoch, if any.
        resume: Whether to restore `checkpoint` first.

    Raises:
        GumunError: If the checkpoint cannot be restored, or the loss diverges.
    """
    network = task.network
    trainer = _Trainer(task, settings, reporter)
    state = TrainerState()
    best_weights: Tensors = {}
    if checkpoint and resume:
        state, best_weights = checkpoint.restore(network, trainer.optimizer)
        if state.scaler:
            trainer.scaler.load_state_dict(state.scaler)
        reporter.log_message(f"Resuming after epoch {state.epoch}.")

    while state.epoch < trainer.epoch_count:
        start_time = time.perf_counter()
        loss = trainer.train_epoch(state.epoch)
        state.epoch += 1
        if not math.isfinite(loss):
            raise GumunError(f"the loss is no longer finite in epoch {state.epoch}; lower training.learning_rate")
        network.eval()
        score, scores = task.evaluate()
        state.scaler = trainer.scaler.state_dict()
        is_best = score >= state.best_score
        if is_best:
            state.best_epoch = state.epoch
            state.best_score = score
            state.best_scores = scores
            best_weights = {name: tensor.to("cpu", copy=True) for name, tensor in get_trainable_state(network).items()}
        if checkpoint and get_rank() == 0:
            checkpoint.save(state, network, best_weights, trainer.optimizer)
        seconds = time.perf_counter() - start_time
        reporter.report_epoch(EpochResult(state.epoch, trainer.epoch_count, loss, scores, is_best, seconds))
    load_trainable_state(network, best_weights)
    network.eval()
    return state


def _iterate_steps(batches: Sequence[IntArray], rng: np.random.Generator) -> Iterator[_Step]:
    """Yield this process's batches in random order.

    Every process must take the last step, so one that has no batch left repeats another with a weight of 0.
    """
    shuffled_indices = rng.permutation(len(batches)).tolist()
    step_count = math.ceil(len(batches) / get_world_size())
    for step_index in range(step_count):
        position = step_index * get_world_size() + get_rank()
        batch = batches[shuffled_indices[position % len(batches)]]
        yield _Step((step_index + 0.5) / step_count, batch, int(position < len(batches)))


def _create_loss_module(task: Task, device: torch.device) -> nn.Module:
    """Return a module that computes the task's loss. With several processes, it averages their gradients."""
    if get_world_size() == 1:
        return _LossModule(task)
    if not torch.distributed.is_initialized():
        backend = "nccl" if device.type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, timeout=_PROCESS_GROUP_TIMEOUT)
        atexit.register(torch.distributed.destroy_process_group)
    return nn.parallel.DistributedDataParallel(_LossModule(task), find_unused_parameters=True)


def _create_optimizer(network: nn.Module, settings: TrainingSettings) -> torch.optim.AdamW:
    """Return AdamW with three groups. A checkpoint stores state by parameter index, so their order is fixed."""
    # A large embedding table memorizes rare words unless it has its own, much stronger weight decay.
    table_names = {f"{name}.weight" for name, module in network.named_modules() if isinstance(module, nn.EmbeddingBag)}
    other_parameters = []
    table_parameters = []
    pretrained_parameters = []
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        if name in table_names:
            table_parameters.append(parameter)
        elif ".pretrained." in name:
            pretrained_parameters.append(parameter)
        else:
            other_parameters.append(parameter)
    groups: list[dict[str, object]] = [
        {"params": other_parameters, "lr": settings.learning_rate, "betas": (0.9, 0.98)},
        {
            "params": table_parameters,
            "lr": settings.embedding_learning_rate,
            "weight_decay": settings.embedding_weight_decay,
        },
        {"params": pretrained_parameters, "lr": settings.pretrained_learning_rate},
    ]
    groups = [group for group in groups if group["params"]]
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
