"""Settings from a preset, overridden by a TOML file and then by single assignments."""

import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.resources import files
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import fields

from gumun.errors import UsageError
from gumun.io.sources import read_text
from gumun.model_store.config import Settings

type Assignment = str | tuple[str, object]
type _Values = dict[str, dict[str, Any]]  # by section, then by stored key

_PRESETS = files("gumun.model_store").joinpath("presets")
# The stored keys outside `training` that do not determine the shape of any weight.
_NON_ARCHITECTURE_KEY = re.compile(r"dropout|frozen|vectors|tuning|min_count|constraint")
# Fine-tuning takes these from the initial model too, but they can be overridden.
_INHERITED_KEYS = ("encoder.frozen", "encoder.language_model_tuning")
_CONDITIONAL_TABLES = ("with_init", "with_teacher", "on_gpu")
_BATCH_KEY = "training.batch_words"


def list_presets(preset_directory: str = "") -> list[str]:
    """Return the names of the presets in a subdirectory of `presets/`."""
    paths = _PRESETS.joinpath(preset_directory).iterdir()
    return sorted(path.name.removesuffix(".toml") for path in paths if path.is_file())


def load_settings[SettingsT: Settings](
    settings_type: type[SettingsT],
    preset: str,
    config: str | Path | None = None,
    assignments: Iterable[Assignment] = (),
    *,
    preset_directory: str = "",
    initial: SettingsT | None = None,
    has_teacher: bool = False,
    on_gpu: bool = False,
) -> SettingsT:
    """Return a task's validated settings.

    Args:
        settings_type: The task's settings struct, which defines the valid keys.
        preset: The name of a TOML file in `preset_directory`.
        config: A TOML file whose keys override the preset's.
        assignments: Further overrides, as `section.key=value` or as that key and a value. A string value is parsed
            as TOML, or else taken as it is.
        preset_directory: The task's subdirectory of `presets/`.
        initial: The settings of the model that is fine-tuned. Its architecture cannot be overridden.
        has_teacher: Whether the preset's `with_teacher` tables apply.
        on_gpu: Whether the preset's `on_gpu` tables apply. Their rates suit their batch size, so they do not apply
            if `training.batch_words` is overridden, nor with `initial`.

    Raises:
        UsageError: If the preset or a key is unknown, a value is invalid, or the architecture differs from `initial`.
    """
    preset_names = list_presets(preset_directory)
    if preset not in preset_names:
        raise UsageError(f"there is no preset {preset!r}; choose from {', '.join(preset_names)}")
    user_overrides = _read_config_file(config) if config else []
    user_overrides += map(_parse_assignment, assignments)
    on_gpu = on_gpu and not initial and _BATCH_KEY not in dict(user_overrides)
    override_tables = list(compress(_CONDITIONAL_TABLES, (initial, has_teacher, on_gpu)))
    overrides = _read_preset(f"{preset_directory}/{preset}".lstrip("/"), override_tables)
    initial_values = _flatten_settings(initial) if initial else {}
    overrides += [item for item in initial_values.items() if _is_architecture(item[0]) or item[0] in _INHERITED_KEYS]
    overrides += user_overrides

    settings = _convert_overrides(settings_type, overrides)
    final_values = _flatten_settings(settings)
    for key, initial_value in initial_values.items():
        if _is_architecture(key) and final_values[key] != initial_value:
            raise UsageError(f"{key} cannot change with `init`: the model has {initial_value!r}")
    return settings


def _is_architecture(key: str) -> bool:
    return not key.startswith("training.") and not _NON_ARCHITECTURE_KEY.search(key)


def _flatten_settings(settings: Settings) -> dict[str, object]:
    """Return every value, defaults included, by its stored `section.key`."""
    return {
        f"{section.name}.{setting.encode_name}": getattr(getattr(settings, section.name), setting.name)
        for section in fields(settings)
        for setting in fields(section.type)
    }


def _flatten_tables(tables: dict[str, Any]) -> list[tuple[str, object]]:
    overrides: list[tuple[str, object]] = []
    for section, table in tables.items():
        if isinstance(table, dict):
            overrides += [(f"{section}.{key}", value) for key, value in table.items()]
        else:
            overrides.append((section, table))
    return overrides


def _read_preset(name: str, override_tables: Sequence[str]) -> list[tuple[str, object]]:
    """Return the keys of the preset's `base`, then its own, then those of its `override_tables`."""
    tables = tomllib.loads(_PRESETS.joinpath(f"{name}.toml").read_text("utf-8"))
    base = tables.pop("base", None)
    conditional_tables = {table: tables.pop(table, {}) for table in _CONDITIONAL_TABLES}
    overrides = _read_preset(base, override_tables) if base else []
    overrides += _flatten_tables(tables)
    for table in override_tables:
        overrides += _flatten_tables(conditional_tables[table])
    return overrides


def _read_config_file(path: str | Path) -> list[tuple[str, object]]:
    try:
        return _flatten_tables(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse_assignment(assignment: Assignment) -> tuple[str, object]:
    value: object
    if isinstance(assignment, str):
        key, separator, value = assignment.partition("=")
        if not separator:
            raise UsageError(f"expected a setting as KEY=VALUE, got {assignment!r}")
    else:
        key, value = assignment
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()
    return key.strip(), value


def _convert_overrides[SettingsT: Settings](
    settings_type: type[SettingsT], overrides: Iterable[tuple[str, object]]
) -> SettingsT:
    sections = fields(settings_type)
    known_keys = [f"{section.name}.{setting.encode_name}" for section in sections for setting in fields(section.type)]
    values: _Values = {section.name: {} for section in sections}
    for key, value in overrides:
        if key not in known_keys:
            similar_keys = get_close_matches(key, known_keys, n=1, cutoff=0.4)
            suggestion = f"; did you mean {similar_keys[0]!r}?" if similar_keys else ""
            raise UsageError(f"there is no setting {key!r}{suggestion}")
        section_name, _, setting_name = key.partition(".")
        values[section_name][setting_name] = value
    try:
        return msgspec.convert(values, settings_type)
    except msgspec.ValidationError as error:
        raise UsageError(f"invalid setting: {str(error).replace('$.', '').replace('`', chr(39))}") from None
