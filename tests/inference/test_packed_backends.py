"""The GPU path, run on CPU tensors and also on a GPU if there is one, against the CPU backends."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import DATA

from gumun.arrays.segments import compute_segment_positions
from gumun.arrays.strings import StringArray
from gumun.document.trees import TreeBatch, TreeConstraint
from gumun.errors import GumunError
from gumun.features.featurizer import Featurizer
from gumun.features.word_columns import WordColumns
from gumun.inference.backend import ArrayBatch, Level
from gumun.inference.torch_backend import PackedTaggerBackend, TorchTaggerBackend
from gumun.model_store.config import CharacterEncoderSettings
from gumun.model_store.manifest import read_config
from gumun.nn.character_attention import CharacterAttentionEncoder
from gumun.nn.packing import PackedBatch
from gumun.parsers.backend import LogitScales, ParserOptions
from gumun.parsers.config import read_parser_config
from gumun.parsers.network import ParserNetwork
from gumun.parsers.torch_backend import PackedParserBackend, TorchParserBackend
from gumun.taggers.entities.config import EntityConfig
from gumun.taggers.entities.inputs import list_feature_names
from gumun.taggers.entities.network import EntityNetwork
from gumun.taggers.semantic_roles.config import RoleConfig
from gumun.taggers.semantic_roles.network import RoleNetwork

BIAFFINE_MODEL = "model-format-2"
POINTER_MODEL = "model-format-2-pointer"  # its encoder has morphemes, a transformer and a language model
SENTENCE_LENGTHS = np.array([5, 1, 12, 30, 2, 12, 7, 1, 21, 3, 9, 16])
WORDS = [
    ("동생이", "동생+이", "NNG+JKS"),
    ("어제", "어제", "MAG"),
    ("산", "사+ㄴ", "VV+ETM"),
    ("책을", "책+을", "NNG+JKO"),
    ("학교에서", "학교+에서", "NNG+JKB"),
    ("읽고", "읽+고", "VV+EC"),
    ("있다.", "있+다+.", "VX+EF+SF"),
]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield request.param


def generate_words(word_count):
    rows = np.random.default_rng(0).choice(WORDS, word_count)
    return WordColumns(*(StringArray.from_strings(column) for column in rows.T.tolist()))


def load_parser(model_name, sentence_lengths=SENTENCE_LENGTHS):
    """Return the network, and a request for it."""
    config = read_parser_config(DATA / model_name)
    featurizer = Featurizer.load(DATA / model_name, config.settings.encoder)
    feature_ids = featurizer.encode_words(generate_words(sentence_lengths.sum()))
    network = ParserNetwork.load(DATA / model_name, config, featurizer)
    return network, ArrayBatch.create(sentence_lengths, feature_ids=feature_ids)


def load_entity_tagger():
    directory = DATA / "ner-format-2"
    config = read_config(directory, EntityConfig)
    featurizer = Featurizer.load(directory, config.settings.encoder, list_feature_names(config.settings.encoder))
    rng = np.random.default_rng(0)
    feature_ids = rng.integers(featurizer.features.size, size=(SENTENCE_LENGTHS.sum(), len(featurizer.features.names)))
    request = ArrayBatch.create(
        SENTENCE_LENGTHS, feature_ids=feature_ids, continues_token=rng.random(len(feature_ids)) < 0.3
    )
    return EntityNetwork.load(directory, config, featurizer), request


def load_role_labeler():
    directory = DATA / "srl-format-2"
    network = RoleNetwork.load(directory, read_config(directory, RoleConfig))
    subword_ids = network.pretrained_transformer.tokenizer.encode_words(generate_words(SENTENCE_LENGTHS.sum()))
    is_predicate = compute_segment_positions(SENTENCE_LENGTHS) == np.repeat(SENTENCE_LENGTHS - 1, SENTENCE_LENGTHS)
    return network, ArrayBatch.create(SENTENCE_LENGTHS, feature_ids=np.column_stack([subword_ids, is_predicate]))


def assert_results_match(actual, expected):
    assert actual.sentence_lengths.tolist() == expected.sentence_lengths.tolist()
    assert actual.arrays.keys() == expected.arrays.keys()
    for name, array in expected.arrays.items():
        np.testing.assert_allclose(actual[name], array, atol=2e-3, err_msg=name)


@pytest.mark.parametrize(("model_name", "beam"), [(BIAFFINE_MODEL, 1), (POINTER_MODEL, 1), (POINTER_MODEL, 3)])
@pytest.mark.parametrize("constraint", TreeConstraint)
def test_packed_parser_matches_cpu_backend(model_name, beam, constraint, device):
    network, request = load_parser(model_name)
    options = ParserOptions(constraint, beam=beam, probabilities=True)
    expected = TorchParserBackend(network, options).predict_batch(request)

    result = PackedParserBackend(network.to(device), options).predict_batch(request)

    assert_results_match(result, expected)
    assert result["heads"].dtype == np.int16


def test_packed_soft_targets_match_cpu_backend(device):
    network, request = load_parser(BIAFFINE_MODEL)
    options = ParserOptions(TreeConstraint.HEAD_FINAL, treebank_index=1, soft_targets=LogitScales(0.5, 0.7))
    expected = TorchParserBackend(network, options).predict_batch(request)

    assert_results_match(PackedParserBackend(network.to(device), options).predict_batch(request), expected)


@pytest.mark.parametrize("load_tagger", [load_entity_tagger, load_role_labeler])
def test_packed_tagger_matches_cpu_backend(load_tagger, device):
    network, request = load_tagger()
    decoder = network.crf.create_decoder()
    expected = TorchTaggerBackend(network, network.settings.encoder, decoder).predict_batch(request)

    result = PackedTaggerBackend(network.to(device), decoder).predict_batch(request)

    assert_results_match(result, expected)
    assert len(set(result["tag_ids"])) > 1


@torch.no_grad()
def test_packed_character_attention_matches_single_sentences():
    settings = CharacterEncoderSettings(
        embedding_size=8, hidden_size=6, layers=2, min_count=1, pooling="covering", kind="char-attention",
        dropout=0, input_dropout=0, feature_dropout=0,
    )  # fmt: skip
    encoder = CharacterAttentionEncoder(20, 3, settings).eval()
    feature_ids = torch.randint(20, (SENTENCE_LENGTHS.sum(), 2))
    sentences = feature_ids.split(SENTENCE_LENGTHS.tolist())
    expected = torch.cat([encoder(encoder.embed(sentence[:, None]))[:, 0] for sentence in sentences])

    assert torch.allclose(encoder.encode_packed(PackedBatch(feature_ids, SENTENCE_LENGTHS, 40)), expected, atol=1e-5)


@pytest.mark.parametrize("model_name", [BIAFFINE_MODEL, POINTER_MODEL])
def test_half_precision_parser_is_close_to_float32(model_name, device):
    network, request = load_parser(model_name)
    options = ParserOptions(TreeConstraint.HEAD_FINAL, probabilities=True)
    expected = TorchParserBackend(network, options).predict_batch(request)

    result = PackedParserBackend(network.half().to(device), options).predict_batch(request)

    assert TreeBatch(result["heads"], SENTENCE_LENGTHS).satisfies_constraint(options.constraint).all()
    assert np.mean(result["heads"] == expected["heads"]) > 0.9
    assert np.isfinite(result["arc_probabilities"]).all()


@pytest.mark.parametrize("load_tagger", [load_entity_tagger, load_role_labeler])
def test_half_precision_tagger_is_close_to_float32(load_tagger, device):
    network, request = load_tagger()
    decoder = network.crf.create_decoder()
    expected = PackedTaggerBackend(copy.deepcopy(network), decoder).predict_batch(request)

    result = PackedTaggerBackend(network.half().to(device), decoder).predict_batch(request)

    assert np.mean(result["tag_ids"] == expected["tag_ids"]) > 0.9


def test_preprocessed_requests_can_be_concatenated_and_results_split():
    network, request = load_parser(POINTER_MODEL)
    backend = PackedParserBackend(network, ParserOptions(TreeConstraint.HEAD_FINAL, probabilities=True))
    preprocessor = pickle.loads(pickle.dumps(backend.preprocessor))
    parts = request.split([4, 1, 7])
    joined_request = ArrayBatch.concatenate([preprocessor.preprocess(part) for part in parts])

    results = backend.predict_batch(joined_request).split([4, 1, 7])

    assert joined_request.row_counts[Level.WINDOW].max() > 1
    for result, part in zip(results, parts, strict=True):
        assert_results_match(result, backend.predict_batch(part))


def test_preprocessing_does_not_import_pytorch():
    script = "import sys, gumun.inference.preprocessing, gumun.parsers.outputs; sys.exit('torch' in sys.modules)"

    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_lstm_runs_once_for_whole_request():
    network, request = load_parser(BIAFFINE_MODEL)
    row_counts = []
    network.encoder.layers[0].register_forward_pre_hook(lambda _, inputs: row_counts.append(len(inputs[0].data)))

    PackedParserBackend(network, ParserOptions(TreeConstraint.HEAD_FINAL)).predict_batch(request)

    assert row_counts == [SENTENCE_LENGTHS.sum()]


def limit_memory(network, max_tokens):
    def raise_if_too_large(_, inputs):
        if len(inputs[0]) > max_tokens:
            raise torch.OutOfMemoryError

    network.encoder.norm.register_forward_pre_hook(raise_if_too_large)


@pytest.mark.parametrize("model_name", [BIAFFINE_MODEL, POINTER_MODEL])
def test_request_is_halved_when_device_runs_out_of_memory(model_name):
    network, request = load_parser(model_name)
    backend = PackedParserBackend(network, ParserOptions(TreeConstraint.HEAD_FINAL))
    expected = backend.predict_batch(request)
    limit_memory(network, 40)

    assert_results_match(backend.predict_batch(request), expected)
    assert backend.max_tokens <= 40


def test_sentence_that_exceeds_device_memory_is_an_error():
    network, request = load_parser(BIAFFINE_MODEL)
    limit_memory(network, 29)

    with pytest.raises(GumunError, match="a sentence of 30 tokens"):
        PackedParserBackend(network, ParserOptions(TreeConstraint.HEAD_FINAL)).predict_batch(request)
