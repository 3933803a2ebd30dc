"""Every conversion between what earlier releases stored and the current structs and networks.

Models and checkpoints both pass through this module.
"""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from gumun.model_store.config import Section, Settings

# Patterns of weight names up to 0.3.0, with their replacements, which are applied in this order.
_RENAMED_WEIGHTS = [
    (r"^(decoders\.\d+)\.forbidden$", r"\1.forbidden_labels"),
    (r"^(decoders\.\d+)\.of_words\.", r"\1.word_projection."),
    (r"^(decoders\.\d+)\.of_steps\.", r"\1.step_projection."),
    (r"^(decoders\.\d+)\.subtree\.", r"\1.subtree_attention."),
    (r"^((?:encoder\.)?(?:transformer|language_model))\.join\.", r"\1.projection."),
    (r"^((?:encoder\.)?(?:transformer|language_model))\.mix\.", r"\1.scalar_mix."),
    (r"^(layers|encoder\.language_model\.pretrained)\.(forward|backward)s\.", r"\1.\2_lstms."),
    (r"^edges\.", "output_projections."),
    (r"\bcomposer\.spelling\.", "composer.syllable_encoder."),
    (r"\bcomposer\.eojeol\.", "composer.word_encoder."),
    (r"^encoder\.distributions$", "encoder.tag_distributions"),
    (r"^syntax\.as_(head|dependent)\.", r"syntax.\1_encoder."),
    (r"^syntax\.of_words\.", "syntax.word_projection."),
    (r"^syntax\.of_arcs\.", "syntax.relation_projection."),
    (r"^syntax\.position\.", "syntax.position_scorer."),
    (r"^syntax\.distance$", "syntax.distance_bias"),
    (r"^syntax\.", "argument_identifier."),
    (r"^arguments\.", "argument_encoder."),
    (r"^predicate$", "predicate_embedding"),
]
# A parser of format 1 has one decoder, named `scorer`. An entity tagger has a `scorer` too, but not this buffer.
_FORMAT_1_PARSER_WEIGHT = "scorer.forbidden"
_FORMAT_1_PARSER_RENAME = (r"^scorer\.", "decoders.0.")

# Up to 0.3.0 (format 2), all tasks shared one settings struct, so a model stored keys that had no effect on it. These
# are the keys that each task has lost since. A value is the presets' value, or None if they omitted the key.
_MORPHEME_KEYS = dict.fromkeys(
    [
        "morphemes",
        "morpheme_size",
        "syllable_size",
        "tag_size",
        "spelling_size",
        "language_model",
        "language_model_tuning",
    ]
)
_CHARACTER_KEYS = dict.fromkeys(["kiwi", "kind", "attention_heads"])
_STAGE_KEYS = dict.fromkeys(["arc_epochs", "position_epochs"])
_TREEBANK_KEYS = {"kiwi_share": 0.4, "language_model_epochs": None, "repeats": None}
_PARSER_DECODER_KEYS = {
    "arc_size": 64,
    "label_size": 48,
    "constraint": "auto",
    **dict.fromkeys(["kind", "order", "input_size", "hidden_size", "attention_layers"]),
}
_ROLE_DECODER_KEYS = dict.fromkeys(["layers", "attention_heads", "finds_arguments"])
_RECURRENT_KEYS = {"min_count": 4, "hidden_size": 78, "layers": 2, "feature_dropout": 0.35, "features": False}
_REMOVED_SETTINGS: dict[str, dict[str, Mapping[str, object]]] = {
    "parser": {"encoder": _CHARACTER_KEYS, "decoder": {"finds_arguments": None}, "training": _STAGE_KEYS},
    "ner": {
        "encoder": _MORPHEME_KEYS,
        "decoder": {**_PARSER_DECODER_KEYS, **_ROLE_DECODER_KEYS},
        "training": {**_TREEBANK_KEYS, **_STAGE_KEYS},
    },
    "srl": {
        "encoder": {**_RECURRENT_KEYS, "vectors": None, "max_vectors": None, **_MORPHEME_KEYS, **_CHARACTER_KEYS},
        "decoder": _PARSER_DECODER_KEYS,
        "training": {**_TREEBANK_KEYS, "gold_share": None},
    },
    "language model": {
        "encoder": _CHARACTER_KEYS,
        "decoder": {**_PARSER_DECODER_KEYS, **_ROLE_DECODER_KEYS, "arc_size": 500, "label_size": 100},
        "training": {**_TREEBANK_KEYS, **_STAGE_KEYS, "gold_share": None},
    },
}

# The order of sections and keys in that struct, which the fingerprint in a checkpoint depends on.
_FINGERPRINT_KEY_ORDER = {
    "encoder": "min_count embedding_size hidden_size layers feature_dropout input_dropout dropout name kept_layers "
    "frozen_layers frozen mix_layers pooling pieces_of features morphemes morpheme_size syllable_size tag_size "
    "spelling_size vectors max_vectors language_model language_model_tuning kiwi kind attention_heads",
    "decoder": "arc_size label_size constraint kind order input_size hidden_size layers attention_layers "
    "attention_heads finds_arguments",
    "training": "epochs max_epochs word_budget batch_words learning_rate weight_decay embedding_learning_rate "
    "embedding_weight_decay warmup precision kiwi_share held_out seed pretrained_learning_rate language_model_epochs "
    "max_gradient repeats gold_share arc_epochs position_epochs",
}


def migrate_config(values: dict[str, Any]) -> dict[str, Any]:
    """Return the decoded `config.json` of any release in the current layout."""
    values = dict(values)
    if values["format_version"] == 1:  # a parser with one treebank, which is described at the top level
        values["treebanks"] = [{**values, "name": "default"}]
    if values["format_version"] <= 2 and "settings" in values:
        sections = {name: _remove_keys(values["task"], name, keys) for name, keys in values["settings"].items()}
        values["settings"] = {name: keys for name, keys in sections.items() if keys or name != "decoder"}
    return values


def migrate_language_model_encoder(values: dict[str, Any]) -> dict[str, Any]:
    """Return the encoder settings that a parser stores for its language model, in the current layout."""
    return _remove_keys("language model", "encoder", values)


def _remove_keys(task: str, section: str, values: dict[str, Any]) -> dict[str, Any]:
    removed_keys = _REMOVED_SETTINGS.get(task, {}).get(section, {})
    return {key: value for key, value in values.items() if key not in removed_keys}


def migrate_weight_names[T](weights: Mapping[str, T]) -> dict[str, T]:
    """Return the weights of a model or checkpoint of any release under their current names."""
    renames = [_FORMAT_1_PARSER_RENAME, *_RENAMED_WEIGHTS] if _FORMAT_1_PARSER_WEIGHT in weights else _RENAMED_WEIGHTS
    migrated = {}
    for name, weight in weights.items():
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        migrated[name] = weight
    return migrated


def get_fingerprint_settings(task: str, settings: Settings) -> dict[str, dict[str, Any]]:
    """Return `settings` as 0.3.0 serialized them, so that its checkpoints still match. Newer keys come last."""
    sections: dict[str, dict[str, Any]] = msgspec.to_builtins(settings)
    ordered_sections = {}
    for section, key_order in _FINGERPRINT_KEY_ORDER.items():
        removed_keys = _REMOVED_SETTINGS.get(task, {}).get(section, {})
        values = {key: value for key, value in removed_keys.items() if value is not None} | sections.pop(section, {})
        original_values = {key: values.pop(key) for key in key_order.split() if key in values}
        ordered_sections[section] = original_values | _remove_defaults(values, getattr(settings, section, None))
    return ordered_sections | sections


def _remove_defaults(values: dict[str, Any], section: Section | None) -> dict[str, Any]:
    """Return `values` without those that equal their default. msgspec omits only those that are the same object."""
    defaults = {field.encode_name: field.default for field in msgspec.structs.fields(section)} if section else {}
    return {key: value for key, value in values.items() if value != defaults.get(key)}
