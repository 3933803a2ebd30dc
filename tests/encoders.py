"""Tiny pretrained encoders with random weights, saved as Hugging Face directories."""

import torch
import transformers
from helpers import EXAMPLES
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

MAX_POSITIONS = 26
_EXTRA_SIZES = {"electra": {"embedding_size": 8}, "albert": {"embedding_size": 8}, "distilbert": {"hidden_dim": 32}}


def save_encoder(model_type, directory):
    """Save an encoder with a tokenizer that is trained on the example treebank, and return `directory`."""
    options = {"vocab_size": 600, "special_tokens": ["<s>", "<pad>", "</s>", "<unk>"], "show_progress": False}
    if model_type == "roberta":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**options)
    tokenizer.train_from_iterator(EXAMPLES.read_text("utf-8").splitlines(), trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", None, [("<s>", 0), ("</s>", 2)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(directory)
    return save_encoder_weights(model_type, directory, tokenizer.get_vocab_size())


def save_encoder_weights(model_type, directory, vocabulary_size):
    """Save an encoder without a tokenizer, and return `directory`."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type,
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=32,
        vocab_size=vocabulary_size,
        max_position_embeddings=MAX_POSITIONS,
        pad_token_id=1,
        **_EXTRA_SIZES.get(model_type, {}),
    )
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    return directory
