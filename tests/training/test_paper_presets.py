"""The presets of the published parsers, through the commands."""

import pytest
import torch
from encoders import save_encoder
from helpers import (
    build_conllu_record,
    build_set_options,
    get_column,
    is_head_final,
    parse_conllu,
    read_directory,
    read_model_config,
    run_cli,
    run_evaluate,
)
from safetensors.torch import load_file
from training_helpers import (
    NO_KIWI,
    TINY_ENCODER,
    TWO_WORDS,
    interrupt_after_epoch,
    load_parser_settings,
    score_parser,
    train_tiny_parser,
)
from transformers import AutoTokenizer

from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.features.morpheme_features import MAX_MORPHEMES, MorphemeVocabularies
from gumun.inference import batch_runner
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.nn.huggingface import fetch_transformer
from gumun.nn.morpheme_encoder import MorphemeEncoder
from gumun.nn.transformer_embedder import TransformerEmbedder
from gumun.parsers.predictor import ParserPredictor


@pytest.fixture(scope="module")
def bert_directory(tmp_path_factory):
    return save_encoder("bert", tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module", params=["biaffine", "koelmo", "stack-pointer", "stack-pointer-gat"])
def preset_options(request, treebank, tmp_path_factory):
    assignments = []
    if request.param == "koelmo":
        language_model = tmp_path_factory.mktemp("language-model") / "model"
        run_cli("pretrain", "lm", treebank, "-o", language_model, *TINY_ENCODER, "--set", "training.held_out=0.1")
        assignments = [f"encoder.language_model={language_model}"]
    if request.param == "stack-pointer-gat":
        # The transformer has random weights, so the parser also needs features.
        bert_directory = request.getfixturevalue("bert_directory")
        assignments = [f"encoder.name={bert_directory}", "encoder.pieces_of=morphemes", "encoder.features=true"]
    return ["--preset", request.param, *build_set_options(*assignments)]


@pytest.fixture(scope="module")
def trained_model(preset_options, treebank, tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "model"
    train_tiny_parser(treebank, path, *preset_options, "--epochs", 20)
    return path


def test_preset_learns_and_saved_model_reproduces_dev_score(trained_model, treebank, write_file):
    las = score_parser(write_file, treebank, trained_model, "--confidence")["las"]

    assert las > 50
    assert las == pytest.approx(read_model_config(trained_model)["dev_scores"]["LAS"], abs=2)


def test_saved_model_has_no_local_path(trained_model, tmp_path_factory):
    local_path = str(tmp_path_factory.getbasetemp()).encode()

    assert [name for name, data in read_directory(trained_model).items() if local_path in data] == []


def test_preset_parses_unusual_words(trained_model, write_file):
    long_lemma = "+".join(["가나다라마바사아"] * 12)
    words = ["😀 _ _ 😀 SW", "_ _ _ _ SW", "a+b _ _ a+++b SL", f"긴 _ _ {long_lemma} NNG"]
    input_path = write_file(build_conllu_record(words[0]) + build_conllu_record(*words * 20))
    options = ["--beam", 3] if read_model_config(trained_model)["preset"].startswith("stack-pointer") else []

    output = run_cli("parse", input_path, "-m", trained_model, "--morphology", "given", *options).stdout

    assert [is_head_final(get_column(sentence, "head")) for sentence in parse_conllu(output)] == [True, True]


def test_padding_does_not_change_parse(trained_model, treebank, monkeypatch):
    def parse_with_padding(max_padding):
        monkeypatch.setattr(batch_runner, "_choose_batch_limits", lambda _: (2048, max_padding))
        parser = ParserPredictor(trained_model, KiwiAnalyzer(1), device="cpu")
        return parser.annotate_batch(DocumentBatch(words=ConlluTable(treebank.read_bytes()))).words.to_conllu()

    assert parse_with_padding(0.9) == parse_with_padding(0)


def test_preset_resumes_to_same_files(preset_options, treebank, tmp_path):
    options = [*preset_options, "--epochs", 2, "--device", "cpu"]
    train_tiny_parser(treebank, tmp_path / "uninterrupted", *options)
    with interrupt_after_epoch(1):
        train_tiny_parser(treebank, tmp_path / "resumed", *options, status=1)

    messages = train_tiny_parser(treebank, tmp_path / "resumed", *options, "--resume")

    assert "Resuming after epoch 1" in messages
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "uninterrupted")


def test_preset_is_fine_tuned_from_its_model_directory(trained_model, treebank, tmp_path):
    options = ["--init", trained_model, "--epochs", 1, *NO_KIWI, "--set", "encoder.min_count=1"]

    run_cli("train", treebank, "--dev", treebank, "-o", tmp_path / "model", *options)

    initial_las = read_model_config(trained_model)["dev_scores"]["LAS"]
    assert read_model_config(tmp_path / "model")["dev_scores"]["LAS"] > initial_las - 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_gpu_and_cpu_parses_agree(trained_model, treebank, write_file):
    cpu_path = write_file(run_cli("parse", treebank, "-m", trained_model, "--device", "cpu").stdout)
    gpu_path = write_file(run_cli("parse", treebank, "-m", trained_model, "--device", "cuda").stdout)

    assert run_evaluate(cpu_path, gpu_path)["las"] > 98


@pytest.mark.parametrize(("precision", "expected_dtype"), [("auto", torch.bfloat16), ("float32", torch.float32)])
def test_precision_selects_dtype_of_training(
    preset_options, treebank, tmp_path, monkeypatch, precision, expected_dtype
):
    monkeypatch.setattr("gumun.training.loop.get_mixed_precision_dtype", lambda _: torch.bfloat16)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM needs a CPU that has bfloat16
    output_dtypes = set()
    weight_dtypes = set()

    def record_dtypes(module, inputs, output):
        if isinstance(module, torch.nn.Linear) and output.requires_grad:
            output_dtypes.add(output.dtype)
            weight_dtypes.add(module.weight.dtype)

    options = [*preset_options, "--epochs", 1, "--device", "cpu", "--set", f"training.precision={precision}"]
    with torch.nn.modules.module.register_module_forward_hook(record_dtypes):
        train_tiny_parser(treebank, tmp_path / "model", *options)

    assert expected_dtype in output_dtypes
    assert output_dtypes <= {expected_dtype, torch.float32}
    assert weight_dtypes == {torch.float32}


def test_feature_encoder_combines_with_stack_pointer_decoder(treebank, tmp_path, write_file):
    options = build_set_options("decoder.kind=stack-pointer", "encoder.morphemes=lstm")

    train_tiny_parser(treebank, tmp_path / "model", *options, "--epochs", 12)

    assert score_parser(write_file, treebank, tmp_path / "model")["uas"] > 80


def test_beam_requires_stack_pointer_decoder(treebank, model):
    result = run_cli("parse", treebank, "-m", model, "--beam", 2, status=2)

    assert "--beam 2 requires decoder.kind='stack-pointer'" in result.stderr


@pytest.mark.parametrize("mix_layers", ["true", "false"])
def test_frozen_transformer_is_unchanged(bert_directory, treebank, tmp_path, mix_layers):
    assignments = [f"encoder.name={bert_directory}", "encoder.frozen=true", f"encoder.mix_layers={mix_layers}"]
    options = ["--preset", "stack-pointer-gat", *build_set_options(*assignments), "--epochs", 1]

    train_tiny_parser(treebank, tmp_path / "model", *options)

    trained_weights = load_file(tmp_path / "model/model.safetensors")
    for name, weight in load_file(bert_directory / "model.safetensors").items():
        assert torch.equal(weight.half(), trained_weights[f"encoder.transformer.pretrained.{name}"].half())
    mix_weights = trained_weights.get("encoder.transformer.scalar_mix.weights", torch.zeros(1))
    assert bool(mix_weights.any()) == (mix_layers == "true")


@pytest.mark.parametrize(
    ("subword_input", "text"),
    [("words", "먹었다"), ("morphemes", "먹 었 다"), ("tagged-morphemes", "먹/VV 었/EP 다/EF")],
)
def test_word_vector_is_sum_of_subword_states(bert_directory, subword_input, text):
    assignments = [("encoder.name", bert_directory), ("encoder.pieces_of", subword_input)]
    settings = load_parser_settings("stack-pointer-gat", assignments).encoder
    transformer = fetch_transformer(settings)
    embedder = TransformerEmbedder(transformer, settings).eval()

    word_vectors = embedder(torch.from_numpy(transformer.tokenizer.encode_words(TWO_WORDS))[:1, None])

    input_ids = AutoTokenizer.from_pretrained(bert_directory)(text, return_tensors="pt").input_ids
    subword_states = transformer.model(input_ids)[0][0, 1:-1]
    assert torch.allclose(word_vectors[0, 0], embedder.projection(subword_states.sum(0)), atol=1e-5)


def test_morpheme_ids_have_tag_and_edge_syllables():
    vocabularies = MorphemeVocabularies.build([[TWO_WORDS]], 1)
    values = {
        unit: {value_id: value for value, value_id in vocabulary.get_value_ids(unit).items()}
        for unit, vocabulary in vocabularies.items()
    }

    def decode_morpheme(morpheme_id, tag_id, *syllable_ids):
        syllables = "".join(values["syllable"][syllable_id] for syllable_id in syllable_ids if syllable_id >= 0)
        return values["morpheme"][morpheme_id], values["tag"][tag_id], syllables

    word_ids = vocabularies.encode_words(TWO_WORDS).reshape(2, MAX_MORPHEMES, -1).tolist()

    assert [[decode_morpheme(*ids) for ids in morphemes if ids[0] >= 0] for morphemes in word_ids] == [
        [("먹", "VV", "먹"), ("었", "EP", "었"), ("다", "EF", "다")],
        [("코르넬리우스키", "NNP", "코르넬우스키"), ("를", "NNP", "를")],
    ]


def test_masked_convolution_matches_conv1d():
    vocabularies = MorphemeVocabularies.build([[TWO_WORDS]], 1)
    pooler = MorphemeEncoder(vocabularies, 5, load_parser_settings("biaffine").encoder).syllable_encoder
    lengths = [3, 1, 6]
    values = torch.randn(10, 100)

    pooled = pooler(values, torch.arange(6) < torch.tensor(lengths)[:, None])

    kernel = pooler.window.weight.unflatten(1, (3, 100)).transpose(1, 2)
    expected = [
        torch.conv1d(sequence.T, kernel, pooler.window.bias, padding=1).amax(1).tanh()
        for sequence in values.split(lengths)
    ]
    assert torch.allclose(pooled, torch.stack(expected), atol=1e-5)
