import unicodedata
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gumun.decoding.viterbi import build_tag_names
from gumun.document.entities import Entity, Passage
from gumun.features.character_features import WORD_CONTEXT_FEATURES, CharacterSequences
from gumun.features.featurizer import Featurizer
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.preset_loader import load_settings
from gumun.taggers.entities.config import EntitySettings
from gumun.taggers.entities.inputs import CharacterBatch
from gumun.taggers.entities.task import EntityTask
from gumun.taggers.entities.training_data import EncodedPassages, TrainingSetEncoder

TAGS = build_tag_names(["PS"])
ANALYZER = KiwiAnalyzer(1)


def load_entity_settings(*assignments):
    return load_settings(EntitySettings, "word-context", assignments=assignments, preset_directory="ner")


def extract_features(text, *assignments):
    batch = CharacterBatch([Passage(text)], load_entity_settings(*assignments).encoder)
    return {name: values.tolist() for name, values in batch.extract_features(ANALYZER).items()}


def round_trip_entities(passages, *assignments):
    batch = CharacterBatch(passages, load_entity_settings(*assignments).encoder)
    return batch.decode_entities(batch.encode_entities(TAGS), TAGS)


def create_passage(text, *surfaces):
    return Passage(text, [Entity(text.index(name), text.index(name) + len(name), "PS") for name in surfaces])


@given(st.lists(st.text(st.sampled_from("가\u1100\u1161\u11a8 \n\u3000e\u0301.😀\uf900")), max_size=4))
def test_positions_cover_all_but_white_space(texts):
    characters = CharacterSequences(texts)
    joined_text = "\n".join(texts)

    surfaces = [joined_text[start:end] for start, end in zip(characters.starts, characters.ends, strict=True)]

    assert "".join(surfaces) == "".join(joined_text.split())
    normalized_surfaces = [unicodedata.normalize("NFC", surface) for surface in surfaces]
    assert normalized_surfaces == list("".join(characters.lines).replace(" ", ""))


@pytest.mark.parametrize(
    "texts", [["서울에서 온 김민수", "왔다. 감독이다"], ["서울에서 온 김민수", "왔다.", "감독이다"]]
)
def test_word_context_stops_at_text_and_sentence_boundaries(texts):
    features = CharacterSequences(texts).extract_features(WORD_CONTEXT_FEATURES)

    assert {name: values.tolist() for name, values in features.items()} == {
        "prefix": ["서울", "온", "김민", "왔다", "감독"],
        "suffix": ["에서", "온", "민수", "다.", "이다"],
        "prev-prefix": ["", "서울", "온", "", ""],
        "prev-suffix": ["", "에서", "온", "", ""],
        "next-prefix": ["온", "김민", "", "", ""],
    }


def test_sentences_are_split_only_after_hangul():
    characters = CharacterSequences(["왔다. 존 F. 케네디는 1963. 11. 22. 죽었나?\n그렇다!"], splits_sentences=True)

    assert characters.lines == ["왔다.", "존 F. 케네디는 1963. 11. 22. 죽었나?", "그렇다!"]


@pytest.mark.parametrize(
    ("text", "equivalent_text"),
    [
        ("재밌다ㅋㅋ ㅠㅠ", "재밌다\u110f\u110f \u1172\u1172"),
        ("ㅋㅠ", "큐"),
        ("ＫＢＳ ９시", "KBS 9시"),
        ("김\u200b민수\u00ad가 \ufeff 왔다", "김민수가 왔다"),
    ],
)
def test_normalization_gives_equivalent_texts_equal_features(text, equivalent_text):
    assert extract_features(text) == extract_features(equivalent_text)
    assert extract_features(text, "encoder.normalize_text=false") != extract_features(equivalent_text)


def test_offsets_count_invisible_characters():
    passages = [
        create_passage("\u200b김\u00ad민수\u200b가 ㅋㅠ 박준", "김\u00ad민수", "박준"),
        create_passage("\u200b"),
        create_passage("어제\ufeff 이영희", "이영희"),
    ]

    assert round_trip_entities(passages) == [passage.entities for passage in passages]


@pytest.mark.parametrize("address", ["minsu.kim@example.co.kr", "https://example.com/kim?a=1", "WWW.kim.example"])
def test_entity_inside_address_is_removed(address):
    passage = create_passage(f"박준({address})과 이영희", "박준", "kim", "이영희")

    assert round_trip_entities([passage]) == [[passage.entities[0], passage.entities[2]]]
    assert round_trip_entities([passage], "encoder.normalize_text=false") == [passage.entities]


@pytest.mark.parametrize(
    ("text", "surface"), [("kim@example.com으로", "kim@example.com"), ("@kim 님", "kim"), ("a@b.kr김민수", "김민수")]
)
def test_entity_that_splits_no_address_is_retained(text, surface):
    passage = create_passage(text, surface)

    assert round_trip_entities([passage]) == [passage.entities]


@pytest.mark.parametrize(
    ("passage_weights", "entity_weight", "expected_value"), [([1, 1], 1, "가"), ([1, 3], 1, "나"), ([1, 1], 3, "나")]
)
def test_max_features_selects_values_by_weight(passage_weights, entity_weight, expected_value):
    passages = [create_passage("가가가"), create_passage("나나", "나나")]
    assignments = ["training.max_features=3", f"training.entity_weight={entity_weight}"]
    settings = load_settings(EntitySettings, "char-attention", assignments=assignments, preset_directory="ner")

    vocabulary = TrainingSetEncoder(passages, TAGS, settings, ANALYZER).build_vocabulary(
        np.float64(passage_weights), None
    )

    assert vocabulary.size == 3  # with the unknown value of each of the two features
    assert list(vocabulary.get_value_ids("character")) == [expected_value]


def test_training_set_does_not_depend_on_chunk_size(monkeypatch):
    passages = [
        create_passage(f"{'가나다라'[index % 4] * (index + 1)} 박준이 {index}번", "박준") for index in range(40)
    ]
    passages.append(create_passage("박준 " * 500, "박준"))

    def encode_training_set():
        encoder = TrainingSetEncoder(passages, TAGS, load_entity_settings(), ANALYZER)
        vocabulary = encoder.build_vocabulary(np.ones(len(passages)), None)
        arrays = encoder.encode_passages(Featurizer(vocabulary), torch.device("cpu"), lambda _: None)
        return vocabulary.text, [array.tolist() for array in arrays]

    expected_text, expected_arrays = encode_training_set()
    monkeypatch.setattr("gumun.taggers.entities.training_data._CHUNK_CHARACTERS", 20)

    assert encode_training_set() == (expected_text, expected_arrays)
    assert expected_arrays[-1] == [*range(41), 40]  # the last passage has two lines


def test_epoch_follows_sampling_rates_and_max_length():
    network = SimpleNamespace(settings=load_entity_settings("training.max_length=4"))
    train = EncodedPassages(None, None, np.array([9] + [2] * 1000), None)
    task = EntityTask(network, train, np.array([3] + [0.25] * 1000), None, None)

    counts = np.bincount(task.sample_epoch(0, np.random.default_rng(0)))

    assert counts[0] == 3
    assert counts[1:].max() == 1
    assert counts[1:].sum() == pytest.approx(250, abs=50)
    assert task.sentence_lengths[:2].tolist() == [4, 2]
    assert task.words_per_epoch == 3 * 4 + 250 * 2
