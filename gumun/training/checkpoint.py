"""The state of a training stage after an epoch, in one safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import nn

from gumun.errors import GumunError
from gumun.io.atomic import open_output
from gumun.model_store.migrations import migrate_weight_names

FORMAT_VERSION = 2  # format 1 has the weight names of 0.3.0 and earlier
# The stored names of the state in the file's metadata, and of its three groups of tensors.
_STATE_KEY = "standing"
_NETWORK_GROUP = "network"
_BEST_GROUP = "best"
_OPTIMIZER_GROUP = "optimiser"

type Tensors = dict[str, torch.Tensor]


class TrainerState(msgspec.Struct):
    """The progress of a stage. `epoch` is the number of completed epochs."""

    fingerprint: str = msgspec.field(default="", name="run")
    epoch: int = 0
    best_epoch: int = 0
    best_score: float = -1.0
    best_scores: dict[str, float] = {}
    scaler: dict[str, Any] = {}
    format_version: int = FORMAT_VERSION
    on_gpu: bool = False


def get_trainable_state(network: nn.Module) -> Tensors:
    """Return the state without frozen parameters, which can be most of a network, and which a resumed run has."""
    frozen_names = {name for name, parameter in network.named_parameters() if not parameter.requires_grad}
    return {name: tensor for name, tensor in network.state_dict().items() if name not in frozen_names}


@dataclass(frozen=True)
class Checkpoint:
    """The checkpoint file of one stage.

    Attributes:
        fingerprint: A digest of the data and settings. Only a file that has the same one can be restored.
        on_gpu: Whether the run's settings were loaded with the preset's `on_gpu` tables.
    """

    path: Path
    fingerprint: str
    on_gpu: bool = False

    def save(
        self, state: TrainerState, network: nn.Module, best_weights: Tensors, optimizer: torch.optim.Optimizer
    ) -> None:
        optimizer_tensors = {
            f"{parameter_index}.{name}": tensor
            for parameter_index, parameter_state in optimizer.state_dict()["state"].items()
            for name, tensor in parameter_state.items()
        }
        groups = {
            _NETWORK_GROUP: get_trainable_state(network),
            _BEST_GROUP: best_weights,
            _OPTIMIZER_GROUP: optimizer_tensors,
        }
        tensors = {f"{group}/{name}": tensor.cpu() for group in groups for name, tensor in groups[group].items()}
        state = msgspec.structs.replace(
            state, fingerprint=self.fingerprint, format_version=FORMAT_VERSION, on_gpu=self.on_gpu
        )
        with open_output(self.path) as file:
            file.write(safetensors.torch.save(tensors, {_STATE_KEY: msgspec.json.encode(state).decode()}))

    def restore(self, network: nn.Module, optimizer: torch.optim.Optimizer) -> tuple[TrainerState, Tensors]:
        """Load the weights and the optimizer's state, and return the stage's state and its best weights.

        Raises:
            GumunError: If the file is damaged, is of another run, or has other weights than `network`. Only frozen
                parameters may be absent.
        """
        state, groups = self._read_file()
        weights = self._validate_weights(groups.get(_NETWORK_GROUP, {}), network)
        best_weights = self._validate_weights(groups.get(_BEST_GROUP, {}), network)
        load_trainable_state(network, weights)

        optimizer_state: dict[int, Tensors] = {}
        for key, tensor in groups.get(_OPTIMIZER_GROUP, {}).items():
            parameter_index, _, name = key.partition(".")
            optimizer_state.setdefault(int(parameter_index), {})[name] = tensor
        optimizer.load_state_dict({**optimizer.state_dict(), "state": optimizer_state})
        return state, best_weights

    def _read_file(self) -> tuple[TrainerState, dict[str, Tensors]]:
        groups: dict[str, Tensors] = {}
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                state = msgspec.json.decode(file.metadata()[_STATE_KEY], type=TrainerState)
                for key in file.keys():  # noqa: SIM118
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, TypeError) as error:
            raise self._create_error(f"is damaged ({error})") from None
        if state.format_version > FORMAT_VERSION:
            raise GumunError(f"{self.path}: the checkpoint is from a newer gumun; upgrade to resume it")
        if state.fingerprint != self.fingerprint:
            raise self._create_error("was written with other data or settings; pass the same ones")
        return state, groups

    def _validate_weights(self, stored_weights: Tensors, network: nn.Module) -> Tensors:
        weights = migrate_weight_names(stored_weights)
        expected = network.state_dict()
        shared_names = weights.keys() & expected.keys()
        names_by_problem = {
            "missing": get_trainable_state(network).keys() - weights.keys(),
            "unexpected": weights.keys() - expected.keys(),
            "wrong shape": {name for name in shared_names if weights[name].shape != expected[name].shape},
        }
        problems = [
            f"{problem}: {len(names)}, such as {min(names)}" for problem, names in names_by_problem.items() if names
        ]
        if problems:
            raise self._create_error(f"has other weights than the network ({'; '.join(problems)})")
        return weights

    def _create_error(self, problem: str) -> GumunError:
        return GumunError(f"{self.path}: the checkpoint {problem}; to start again, pass `force=True` without `resume`")


def read_on_gpu(path: Path) -> bool:
    """Return the `on_gpu` of a checkpoint file, or False if it is damaged, which `Checkpoint.restore` reports."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return msgspec.json.decode(file.metadata()[_STATE_KEY], type=TrainerState).on_gpu
    except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, TypeError):
        return False


def load_trainable_state(network: nn.Module, weights: Tensors) -> None:
    """Load what `get_trainable_state` returned. Frozen parameters keep their values."""
    network.load_state_dict(network.state_dict() | weights)
