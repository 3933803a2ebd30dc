"""Write a parser with the architecture of the `transformer` preset, a base-size encoder and random weights.

    python benchmarks/random_transformer.py SMALL_MODEL TEXT OUTPUT_DIRECTORY

It takes its labels and features from the small model. Its subwords are learned from the start of the text.
"""

import sys
from itertools import islice
from pathlib import Path

import torch
import transformers
from msgspec.structs import replace
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from gumun.features.featurizer import Featurizer
from gumun.features.subwords import SubwordTokenizer
from gumun.inference.weights import serialize_weights
from gumun.model_store.directory import CONFIG, WEIGHTS
from gumun.model_store.manifest import FORMAT_VERSION, encode_config
from gumun.model_store.preset_loader import load_settings
from gumun.model_store.resolution import find_model
from gumun.nn.huggingface import PretrainedTransformer
from gumun.nn.pretrained_modules import PretrainedModules
from gumun.parsers.config import ParserSettings, read_parser_config
from gumun.parsers.network import ParserNetwork

VOCABULARY_SIZE = 32_000  # as in klue/roberta-base
TOKENIZER_LINE_COUNT = 30_000


def train_tokenizer(text_path: Path) -> SubwordTokenizer:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special_tokens = ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]
    trainer = trainers.WordPieceTrainer(vocab_size=VOCABULARY_SIZE, special_tokens=special_tokens, show_progress=False)
    with text_path.open(encoding="utf-8") as lines:
        tokenizer.train_from_iterator(islice(lines, TOKENIZER_LINE_COUNT), trainer)
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, [("[CLS]", 1), ("[SEP]", 2)])
    return SubwordTokenizer(tokenizer.to_str().encode(), "words")


def main(small_model: str, text_path: Path, output_directory: Path) -> None:
    torch.manual_seed(0)
    model_directory = find_model(small_model)
    config = read_parser_config(model_directory)
    subwords = train_tokenizer(text_path)
    featurizer = Featurizer.load(model_directory, config.settings.encoder)._replace(subwords=subwords)
    assignments = [("encoder.name", "random"), ("encoder.joint", config.settings.encoder.is_joint)]
    settings = load_settings(ParserSettings, "transformer", assignments=assignments)
    treebank = config.treebanks[0]
    encoder = transformers.BertModel(transformers.BertConfig(vocab_size=VOCABULARY_SIZE))
    modules = PretrainedModules(PretrainedTransformer(encoder, subwords))
    morphology_configs = [treebank.morphology] if treebank.morphology else []
    network = ParserNetwork(featurizer, modules, [len(treebank.labels)], settings, morphology_configs)
    config = replace(
        config, format_version=FORMAT_VERSION, preset="transformer", settings=settings, treebanks=[treebank]
    )
    files = {CONFIG: encode_config(config), WEIGHTS: serialize_weights(network)}
    output_directory.mkdir(exist_ok=True)
    for name, data in (files | featurizer.serialize_files() | modules.serialize_files()).items():
        (output_directory / name).write_bytes(data)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
