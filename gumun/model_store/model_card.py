"""The parts that all model cards share."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from gumun.io.sources import read_text
from gumun.model_store.config import EncoderSettings, TransformerSettings
from gumun.model_store.directory import CARD
from gumun.model_store.manifest import ModelHeader, ModelManifest, read_config

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class DatasetSummary(Struct, frozen=True):
    """The size of a dataset. `files` is empty for a dev set that was held out from the training set."""

    files: list[str]
    sentences: int
    words: int

    def __str__(self) -> str:
        files = ", ".join(map(format_inline_code, self.files)) or "held out from training"
        return f"{files}: {self.sentences:,} sentences, {self.words:,} words"


def read_card(model_directory: Path) -> str:
    """Return a model's card without control characters, with which an untrusted card could control a terminal."""
    read_config(model_directory, ModelHeader)
    return _CONTROL_CHARACTERS.sub("", read_text(model_directory / CARD))


def get_display_name(path: str) -> str:
    """Return the file name without its directory, which a card must not disclose."""
    return Path(path).name.encode(errors="replace").decode()


def format_inline_code(text: str) -> str:
    return f"`{' '.join(text.replace('`', '').split())}`"


def format_header(title: str, command: str, config: ModelManifest) -> str:
    return f"""# {title}

Trained by gumun {config.gumun_version} with the `{config.preset}` preset. Use it with `gumun {command} FILE -m DIR`.
The licences of its training data may govern these weights.
"""


def format_provenance(
    encoder: TransformerSettings, init: str | None, teacher: str | None, unlabeled: DatasetSummary | None
) -> list[str]:
    """Return one line for each pretrained model or teacher that contributed to a model."""
    sources: dict[str, str | None] = {"Pretrained encoder": encoder.model_name}
    if isinstance(encoder, EncoderSettings):
        sources["Language model"] = encoder.language_model
        sources["Vectors"] = encoder.vectors
    sources["Fine-tuned from"] = init
    lines = [f"{title}: {format_inline_code(name)}" for title, name in sources.items() if name]
    if teacher:
        lines.append(f"Text labelled by the model {format_inline_code(teacher)}: {unlabeled}")
    return lines


def format_score_table(scores: Mapping[str, float]) -> str:
    rows = [f"| {name} | {score:.2f} |\n" for name, score in scores.items()]
    return "| on dev | percent |\n|---|---|\n" + "".join(rows)
