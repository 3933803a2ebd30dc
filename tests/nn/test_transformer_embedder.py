import json

import numpy as np
import pytest
import torch
import transformers
from encoders import save_encoder, save_encoder_weights
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from gumun.arrays.segments import compute_offsets
from gumun.arrays.strings import StringArray
from gumun.errors import GumunError
from gumun.features.subword_windows import SubwordWindower
from gumun.features.subwords import MAX_SUBWORDS, SubwordTokenizer, split_windows
from gumun.features.word_columns import WordColumns
from gumun.inference.weights import quantize_network
from gumun.model_store.config import TransformerSettings
from gumun.nn.huggingface import fetch_transformer
from gumun.nn.transformer_embedder import TransformerEmbedder

MODEL_TYPES = ["bert", "roberta", "electra"]
SPECIAL_TOKENS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]"]
SYLLABLES = "가나는오늘학교에서친구와밥을먹었다동생이책읽고있"
WORDPIECE_VOCABULARY = [*SPECIAL_TOKENS, *SYLLABLES, *(f"##{syllable}" for syllable in SYLLABLES)]


def create_settings(encoder_directory, **settings):
    name = str(encoder_directory)
    return TransformerSettings(embedding_size=32, input_dropout=0, dropout=0, model_name=name, **settings)


def load_embedder(encoder_directory, **settings):
    settings = create_settings(encoder_directory, **settings)
    transformer = fetch_transformer(settings)
    return TransformerEmbedder(transformer, settings).eval().requires_grad_(False), transformer.tokenizer


def encode_forms(tokenizer, forms):
    return torch.from_numpy(tokenizer.encode_words(WordColumns(*[StringArray.from_strings(forms)] * 3)))


def save_bert_with_vocabulary(directory, vocabulary, tokenizer_config=None):
    save_encoder_weights("bert", directory, len(vocabulary))
    (directory / "vocab.txt").write_text("\n".join(vocabulary) + "\n", "utf-8")
    if tokenizer_config:
        (directory / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    return directory


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_ends_pooling_matches_first_and_last_subword_in_transformers(model_type, tmp_path):
    forms = ["동생이", "창문을", "연다."]
    embedder, tokenizer = load_embedder(save_encoder(model_type, tmp_path))
    reference_tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    encoded = reference_tokenizer([f" {form}" for form in forms], is_split_into_words=True, return_tensors="pt")
    states = embedder.pretrained(input_ids=encoded.input_ids)[0][0]
    spans = [encoded.word_to_tokens(index) for index in range(3)]
    expected = embedder.projection(torch.stack([states[[start, end - 1]].flatten() for start, end in spans]))

    actual = embedder(encode_forms(tokenizer, forms)[:, None])

    assert torch.allclose(actual[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_every_word_has_subwords_and_no_special_token(model_type, tmp_path):
    _, tokenizer = load_embedder(save_encoder(model_type, tmp_path))

    subword_ids = encode_forms(tokenizer, ["책을", "\u200b", "😀", "</s>", "a.b/" * 500])

    assert subword_ids.shape == (5, MAX_SUBWORDS)
    assert (subword_ids[:, 0] >= 0).all()
    assert tokenizer.suffix_token_ids[0] not in subword_ids


@pytest.mark.parametrize("model_type", MODEL_TYPES)
@pytest.mark.parametrize("pooling", ["ends", "sum", "covering"])
def test_embedding_is_invariant_to_padding(model_type, pooling, tmp_path):
    embedder, tokenizer = load_embedder(save_encoder(model_type, tmp_path), pooling=pooling)
    forms = np.random.default_rng(0).choice(["아침에", "창문을", "열었다.", "비가", "온다", "또"], 120).tolist()
    subword_ids = encode_forms(tokenizer, forms).view(30, 4, -1)
    lengths = torch.tensor([30, 28, 25, 4])

    padded = embedder(subword_ids, lengths)

    for index, length in enumerate(lengths):
        assert torch.allclose(padded[:length, [index]], embedder(subword_ids[:length, [index]]), atol=1e-4)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(1, 20))
def test_each_subword_is_assigned_to_window_where_it_is_most_central(lengths, width):
    offsets = compute_offsets(np.array(lengths))

    windows = split_windows(np.array(lengths), width)

    spans = [range(start, start + length) for start, length in zip(windows.starts, windows.lengths, strict=True)]
    for subword_index, window_index in enumerate(windows.subword_windows):
        sentence_index = np.searchsorted(offsets, subword_index, side="right") - 1
        span = spans[window_index]
        margins = [min(subword_index - span[0], span[-1] - subword_index) for span in spans]
        assert offsets[sentence_index] <= span[0] <= subword_index <= span[-1] < offsets[sentence_index + 1]
        assert len(span) == min(width, lengths[sentence_index])
        assert margins[window_index] == max(margins)


def test_windower_adds_special_tokens_and_selects_each_subword_once():
    subword_ids = np.array([[10, 11], [12, -1], [13, 14], [15, -1], [20, -1]])

    windows = SubwordWindower(4, [0], [2]).build_windows(subword_ids, np.array([4, 1]))

    assert windows.input_ids.tolist() == [0, 10, 11, 12, 13, 2, 0, 12, 13, 14, 15, 2, 0, 20, 2]
    assert np.flatnonzero(windows.is_selected).tolist() == [1, 2, 3, 8, 9, 10, 13]
    assert windows.window_lengths.tolist() == [6, 6, 3]
    assert windows.window_counts.tolist() == [2, 1]
    assert windows.subword_counts.tolist() == [2, 1, 2, 1, 1]


@pytest.mark.parametrize("model_type", [*MODEL_TYPES, "albert", "deberta-v2", "distilbert", "modernbert"])
def test_int8_is_close_to_float32_despite_outlier_channel(model_type, tmp_path, monkeypatch):
    monkeypatch.setattr("gumun.inference.quantization.MIN_QUANTIZED_WEIGHTS", 1)
    embedder, tokenizer = load_embedder(save_encoder(model_type, tmp_path))
    for name, parameter in embedder.pretrained.named_parameters():
        if parameter.ndim > 1:
            parameter.normal_(std=0.2)
        elif "norm" in name.lower() and name.endswith("bias"):
            parameter[0] = 6
    subword_ids = encode_forms(tokenizer, ["아침에", "창문을", "열었다.", "비가", "온다", "또"]).view(3, 2, -1)
    expected = embedder(subword_ids)

    quantize_network(embedder)

    actual = embedder(subword_ids)
    assert 0 < (actual - expected).abs().mean() < 0.05 * expected.std((0, 1)).mean()
    assert torch.allclose(actual[:, :1], embedder(subword_ids[:, :1]), atol=0.02 * float(expected.std()))


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta"])
def test_encoder_without_tokenizer_files_is_refused(model_type, tmp_path):
    with pytest.raises(GumunError, match="no tokenizer files"):
        fetch_transformer(create_settings(save_encoder_weights(model_type, tmp_path, 100)))


def test_bare_vocabulary_that_would_be_lower_cased_is_refused(tmp_path):
    save_bert_with_vocabulary(tmp_path, WORDPIECE_VOCABULARY)

    with pytest.raises(GumunError, match=r"100% of the subwords.*do_lower_case"):
        fetch_transformer(create_settings(tmp_path))


def test_cased_vocabulary_is_accepted(tmp_path):
    _, tokenizer = load_embedder(save_bert_with_vocabulary(tmp_path, WORDPIECE_VOCABULARY, {"do_lower_case": False}))

    subword_ids = encode_forms(tokenizer, ["밥을"])[0, :2]

    assert [WORDPIECE_VOCABULARY[index] for index in subword_ids] == ["밥", "##을"]


def test_vocabulary_without_korean_is_refused(tmp_path):
    save_bert_with_vocabulary(tmp_path, [*SPECIAL_TOKENS, "the", "##s"])

    with pytest.raises(GumunError, match="100% of the subwords of common Korean words are unknown"):
        fetch_transformer(create_settings(tmp_path))


def test_mismatched_weight_names_are_refused(tmp_path):
    path = save_encoder("bert", tmp_path) / "model.safetensors"
    save_file({name.replace("layer.2", "block.2"): weight for name, weight in load_file(path).items()}, path)

    with pytest.raises(GumunError, match=r"lack 16 of its weights, such as encoder\.layer\.2\.attention"):
        fetch_transformer(create_settings(tmp_path))


def test_missing_pooler_is_accepted(tmp_path):
    path = save_encoder("bert", tmp_path) / "model.safetensors"
    save_file({name: weight for name, weight in load_file(path).items() if "pooler" not in name}, path)

    assert fetch_transformer(create_settings(tmp_path)).model.config.model_type == "bert"


def test_korbert_style_vocabulary_matches_tagged_morphemes(tmp_path):
    morphemes = "나/NP 는/JX 오늘/NNG 학교/NNG 에서/JKB 친구/NNG 와/JKB 밥/NNG 을/JKO 먹/VV 었/EP 다/EF 책/NNG"
    vocabulary = [*SPECIAL_TOKENS, "김", *(f"{morpheme}_" for morpheme in morphemes.split())]
    save_bert_with_vocabulary(tmp_path, vocabulary)
    words = WordColumns(*(StringArray.from_strings([cell]) for cell in ("김밥을", "김밥+을", "NNG+JKO")))

    tokenizer = fetch_transformer(create_settings(tmp_path, subword_input="tagged-morphemes")).tokenizer

    reloaded_tokenizer = SubwordTokenizer(tokenizer.serialize_files()["tokenizer.json"], "tagged-morphemes")
    (subword_ids,) = reloaded_tokenizer.encode_words(words)
    assert [vocabulary[index] for index in subword_ids if index >= 0] == ["김", "밥/NNG_", "을/JKO_"]
    with pytest.raises(GumunError, match=r"encoder\.pieces_of"):
        fetch_transformer(create_settings(tmp_path))
