"""The training loop and its checkpoints, on a task of a few weights."""

from itertools import batched

import numpy as np
import pytest
import torch
from torch import nn
from training_helpers import load_parser_settings

from gumun.errors import GumunError
from gumun.training.checkpoint import Checkpoint
from gumun.training.loop import Task, train_task
from gumun.training.reporter import TrainingReporter

SETTINGS = load_parser_settings(assignments=["training.epochs=3"]).training


class WeightSumTask(Task):
    """Minimizes the sum of the weights, and reports `dev_scores` in turn."""

    def __init__(self, network, dev_scores=(1, 5, 2)):
        self.network = network
        self.sentence_lengths = np.array([3, 3, 5])
        self.words_per_epoch = 11
        self.batches = []
        self.evaluated_sums = []
        self._dev_scores = iter(dev_scores)

    def sum_weights(self):
        return sum(parameter.sum() for parameter in self.network.parameters())

    def sample_epoch(self, epoch, rng):
        return np.arange(3)

    def compute_loss(self, sentence_indices, rng):
        self.batches.append(sentence_indices.tolist())
        return self.sum_weights()

    def evaluate(self):
        self.evaluated_sums.append(self.sum_weights().item())
        return next(self._dev_scores), {}


def build_network(**output_sizes):
    return nn.ModuleDict({name: nn.Linear(1, size, bias=False) for name, size in output_sizes.items()})


def resume_network(network, checkpoint):
    return train_task(WeightSumTask(network), SETTINGS, TrainingReporter(), checkpoint, resume=True)


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path / "checkpoint", "fingerprint")


def test_network_ends_with_weights_of_best_epoch():
    task = WeightSumTask(build_network(first=1))

    state = train_task(task, SETTINGS, TrainingReporter())

    assert state.best_epoch == 2
    assert task.sum_weights().item() == task.evaluated_sums[1]
    assert task.sum_weights().item() != task.evaluated_sums[2]


def test_default_batches_have_sentences_of_one_length():
    task = WeightSumTask(build_network(first=1))

    train_task(task, SETTINGS, TrainingReporter())

    assert sorted(task.batches) == [[0, 1]] * 3 + [[2]] * 3


def test_task_can_create_its_own_batches():
    class PaddingTask(WeightSumTask):
        def create_batches(self, sentence_indices, batch_words):
            return [np.array(batch) for batch in batched(sentence_indices, 3)]

    task = PaddingTask(build_network(first=1))

    train_task(task, SETTINGS, TrainingReporter())

    assert task.batches == [[0, 1, 2]] * 3


def test_diverging_loss_is_an_error():
    network = build_network(first=1)
    nn.init.constant_(network["first"].weight, torch.inf)

    with pytest.raises(GumunError, match="no longer finite in epoch 1"):
        train_task(WeightSumTask(network), SETTINGS, TrainingReporter())


@pytest.mark.parametrize(
    ("output_sizes", "message"),
    [
        ({"first": 1, "renamed": 1}, "missing: 1, such as renamed.weight; unexpected: 1, such as second.weight"),
        ({"first": 1, "second": 1, "third": 1}, "missing: 1, such as third.weight"),
        ({"first": 1}, "unexpected: 1, such as second.weight"),
        ({"first": 1, "second": 2}, "wrong shape: 1, such as second.weight"),
    ],
)
def test_checkpoint_with_other_weights_is_refused(checkpoint, output_sizes, message):
    train_task(WeightSumTask(build_network(first=1, second=1)), SETTINGS, TrainingReporter(), checkpoint)

    with pytest.raises(GumunError, match=message):
        resume_network(build_network(**output_sizes), checkpoint)


def test_only_frozen_weights_may_be_absent_from_checkpoint(checkpoint):
    trained = build_network(first=1, second=1)
    trained["second"].requires_grad_(False)
    train_task(WeightSumTask(trained), SETTINGS, TrainingReporter(), checkpoint)
    resumed = build_network(first=1, second=1)
    frozen_weight = resumed["second"].requires_grad_(False).weight.item()

    resume_network(resumed, checkpoint)

    assert resumed["first"].weight.item() == trained["first"].weight.item()
    assert resumed["second"].weight.item() == frozen_weight
    with pytest.raises(GumunError, match=r"missing: 1, such as second\.weight"):
        resume_network(build_network(first=1, second=1), checkpoint)


def test_damaged_checkpoint_is_refused(checkpoint):
    checkpoint.path.write_bytes(b"truncated")

    with pytest.raises(GumunError, match="the checkpoint is damaged"):
        resume_network(build_network(first=1), checkpoint)
