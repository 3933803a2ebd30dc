"""A Hugging Face encoder with its tokenizer: fetched for training, or rebuilt offline from a model directory."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers.initialization import no_init_weights

from gumun.errors import GumunError
from gumun.features.subwords import SubwordTokenizer
from gumun.features.vocabulary import PADDING_ID
from gumun.model_store.config import TransformerSettings
from gumun.nn.sample_text import build_common_words

# Keys with which a configuration could name code to download and run.
_UNSAFE_CONFIG_KEYS = re.compile(r"^_|implementation|kernel(s|_config)$|^auto_map$|^quantization_config$")
_MAX_UNKNOWN_FRACTION = 0.5  # of the subwords of common words
_HANGUL_WORD = re.compile("[가-힣]+")
_KORBERT_SUBWORD = re.compile(r"[가-힣]+/[A-Z]+_")
_LISTED_KEY_COUNT = 3


class PretrainedTransformer(NamedTuple):
    model: Any
    tokenizer: SubwordTokenizer

    def export_config(self) -> dict[str, Any]:
        """Return the input of `rebuild_transformer`. It omits the encoder's origin, which may be a private path."""
        return _remove_unsafe_keys(self.model.config.to_dict())


def fetch_transformer(settings: TransformerSettings) -> PretrainedTransformer:
    """Load the encoder `settings.model_name` from a directory or from the Hugging Face Hub.

    Raises:
        GumunError: It cannot be loaded, its files lack some of its weights, or its tokenizer cannot encode Korean.
    """
    name = settings.model_name
    try:
        config = _create_config(transformers.PreTrainedConfig.get_config_dict(name)[0])
        _limit_layers(config, settings.layer_limit)
        options = {"config": config, "trust_remote_code": False}
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        backend_tokenizer = tokenizer.backend_tokenizer
        model, loading_info = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
    except Exception as error:  # the Hub's client raises its own errors and those of its HTTP library
        cause = str(error).strip().partition("\n")[0]
        advice = "" if Path(name).is_dir() else "; without a network, set encoder.name to a directory that holds it"
        raise GumunError(f"the encoder {name} could not be loaded ({cause}){advice}") from error

    _check_weights(name, loading_info["missing_keys"])
    vocabulary = backend_tokenizer.get_vocab()
    if len(vocabulary) <= len(tokenizer.all_special_ids):
        raise GumunError(
            f"the encoder {name} has no tokenizer files, so 100% of subwords would be unknown; "
            "add its tokenizer.json, or its vocab.txt and tokenizer_config.json"
        )
    if any(map(_KORBERT_SUBWORD.fullmatch, vocabulary)):
        _configure_korbert_tokenizer(backend_tokenizer, tokenizer.unk_token)
    subword_tokenizer = SubwordTokenizer(backend_tokenizer.to_str().encode(), settings.subword_input)
    _check_coverage(name, subword_tokenizer, backend_tokenizer, tokenizer.unk_token_id)
    return PretrainedTransformer(model, subword_tokenizer)


def rebuild_transformer(config_values: dict[str, Any], tokenizer: SubwordTokenizer) -> PretrainedTransformer:
    """Construct an encoder with uninitialized weights, which the caller loads."""
    config = _create_config(config_values)
    with no_init_weights():  # random initialization would take seconds
        model = transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    return PretrainedTransformer(model, tokenizer)


def _remove_unsafe_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _remove_unsafe_keys(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if not _UNSAFE_CONFIG_KEYS.search(str(key))
    }


def _create_config(values: dict[str, Any]) -> Any:
    transformers.logging.set_verbosity_error()  # it would list the pretraining head's weights, which are unused
    transformers.logging.disable_progress_bar()
    return transformers.AutoConfig.for_model(**_remove_unsafe_keys(values))


def _limit_layers(config: Any, layer_limit: int) -> None:
    """Keep the first `layer_limit` layers, also in lists with one entry a layer, such as `layer_types`."""
    layer_count = config.num_hidden_layers
    if not 0 < layer_limit < layer_count:
        return
    config.num_hidden_layers = layer_limit
    for key, value in config.to_dict().items():
        if isinstance(value, list) and len(value) == layer_count:
            setattr(config, key, value[:layer_limit])


def _configure_korbert_tokenizer(tokenizer: Tokenizer, unknown_token: str) -> None:
    """Match a vocabulary like KorBERT's, where `_` ends each tagged morpheme and no prefix marks a continuation."""
    tokenizer.normalizer = normalizers.Replace(Regex(r"(?<=\S)(?!\S)"), "_")
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.model = models.WordPiece(tokenizer.get_vocab(), unk_token=unknown_token, continuing_subword_prefix="")


def _check_weights(name: str, missing_keys: set[str]) -> None:
    # The pooler's output is unused, and a masked language model's files do not have its weights.
    keys = sorted(key for key in missing_keys if not key.startswith("pooler."))
    if keys:
        raise GumunError(
            f"the encoder {name} would be partly random, because its files lack {len(keys)} of its weights, such as "
            f"{', '.join(keys[:_LISTED_KEY_COUNT])}; check that model_type in its config.json matches the weight names"
        )


def _check_coverage(name: str, tokenizer: SubwordTokenizer, backend: Tokenizer, unknown_id: int | None) -> None:
    """Raise `GumunError` if common Korean words are unknown, or cannot match the vocabulary's Korean subwords."""
    subword_ids = tokenizer.encode_words(build_common_words())
    unknown_fraction = np.mean(subword_ids[subword_ids != PADDING_ID] == unknown_id)
    summary = f"{unknown_fraction:.0%} of the subwords of common Korean words are unknown"
    vocabulary = backend.get_vocab()
    decomposes_hangul = backend.normalizer and "가" not in backend.normalizer.normalize_str("가")
    if decomposes_hangul and any(map(_HANGUL_WORD.fullmatch, vocabulary)):
        raise GumunError(
            f"the tokenizer of the encoder {name} decomposes Hangul syllables, which its vocabulary has whole "
            f'({summary}); set "do_lower_case": false in its tokenizer_config.json'
        )
    if unknown_fraction > _MAX_UNKNOWN_FRACTION:
        raise GumunError(
            f"the tokenizer of the encoder {name} does not fit the input: {summary}; check that the encoder is for "
            "Korean, and that encoder.pieces_of is the input that it was trained on"
        )
