import json
import random
import subprocess
import sys
import unicodedata
from itertools import product

import pytest
import torch
from encoders import save_encoder
from helpers import build_set_options, needs_kiwi, read_directory, read_model_config, run_cli

import gumun
from gumun import ner
from gumun.document.batch import DocumentBatch
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.taggers.entities.predictor import EntityPredictor

PEOPLE = ["김민수", "이영희", "박준", "최지우", "한 선생"]
LOCATIONS = ["서울", "부산", "대전", "제주도", "경기 수원"]
TEMPLATES = [
    "<{}:PS> 씨는 <{}:LC>에서 왔다.",
    "어제 <{}:PS>에게 <{}:LC>의 책을 주었다.",
    "<{}:PS>도 <{}:LC>까지 걸었다.",
]
LINES = [template.format(*names) for template in TEMPLATES for names in product(PEOPLE, LOCATIONS)]
SETTINGS = {
    "encoder.embedding_size": 16,
    "encoder.hidden_size": 14,
    "training.batch_words": 120,
    "training.epochs": 6,
    "training.learning_rate": 0.02,
}
SET_OPTIONS = build_set_options(*(f"{key}={value}" for key, value in SETTINGS.items()))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("entities") / "corpus.txt"
    path.write_text("\n".join(LINES), "utf-8")
    return path


@pytest.fixture(scope="module")
def entity_model(tmp_path_factory, corpus):
    path = tmp_path_factory.mktemp("tagger") / "model"
    ner.train(corpus, path, preset="word-context", settings=SETTINGS)
    return path


def train_and_check_model(corpus, directory, *options):
    """Assert that a model learns `corpus`, tags it as it scored on dev, and names no local path. Return the log."""
    model_directory = directory / "model"
    result = run_cli("ner", "train", corpus, "--dev", corpus, "-o", model_directory, *SET_OPTIONS, *options)
    run_cli("ner", "tag", corpus, "-m", model_directory, "-o", directory / "output")
    score = ner.evaluate(corpus, directory / "output")["f1"]
    assert score > 95
    assert score == pytest.approx(read_model_config(model_directory)["dev_scores"]["F1"], abs=1)
    assert not any(str(directory).encode() in content for content in read_directory(model_directory).values())
    return result.stderr


@pytest.mark.parametrize("preset", [pytest.param("fast", marks=needs_kiwi), "char-attention"])
def test_preset_learns_corpus(corpus, tmp_path, preset):
    log = train_and_check_model(corpus, tmp_path, "--preset", preset)

    assert "embeddings start from" not in log


@needs_kiwi
def test_transformer_preset_learns_corpus(corpus, tmp_path):
    encoder_directory = save_encoder("roberta", tmp_path / "encoder")

    train_and_check_model(corpus, tmp_path, "--preset", "transformer", "--set", f"encoder.name={encoder_directory}")


def test_char_attention_learns_without_attention_from_pretrained_vectors(corpus, tmp_path):
    vectors = tmp_path / "vectors"
    run_cli("pretrain", "vectors", "--characters", corpus, "-o", vectors, "--set", "encoder.embedding_size=8")
    options = build_set_options("encoder.attention_heads=0", f"encoder.vectors={vectors}")

    log = train_and_check_model(corpus, tmp_path, "--preset", "char-attention", *options)

    (message,) = [line for line in log.splitlines() if "embeddings start from" in line]
    assert not message.startswith("0 ")


def test_offsets_index_original_text(entity_model, write_file):
    text = unicodedata.normalize("NFD", "\t 김민수 씨는   서울에서 왔다. 😀")

    (line,) = run_cli("ner", "tag", write_file(f"\n{text}\n\n"), "-m", entity_model).stdout.splitlines()

    record = json.loads(line)
    assert record["text"] == text
    entities = [
        (unicodedata.normalize("NFC", text[entity["start"] : entity["end"]]), entity["type"])
        for entity in record["entities"]
    ]
    assert entities[:2] == [("김민수", "PS"), ("서울", "LC")]


def test_json_line_retains_other_fields_and_ignores_invalid_entities(entity_model, write_file):
    invalid_entities = [{"start": 0, "end": 99, "type": "X"}]
    record = {"id": 7, "url": "a", "text": "박준도 부산까지 걸었다.", "entities": invalid_entities}

    output = json.loads(run_cli("ner", "tag", write_file(json.dumps(record)), "-m", entity_model).stdout)

    assert [entity["text"] for entity in output["entities"]] == ["박준", "부산"]
    assert output | {"entities": invalid_entities} == record


@pytest.mark.parametrize(
    "lines", [["하나", "둘", "셋", "넷", "다섯", "정답 O", "정답 O", "비타민 B-complex"], ["비타민 B-complex"]]
)
def test_lines_that_end_like_tags_are_plain_text(entity_model, write_file, lines):
    output = run_cli("ner", "tag", write_file("\n".join(lines) + "\n"), "-m", entity_model).stdout

    assert [json.loads(line)["text"] for line in output.splitlines()] == lines


def test_long_text_is_tagged_completely(entity_model):
    passage = ner.load(entity_model)("김민수 씨는 서울에서 왔다.\n" * 400)

    assert str(passage) == "<김민수:PS> 씨는 <서울:LC>에서 왔다.\n" * 400


def test_degenerate_texts_each_have_one_result(entity_model):
    texts = ["", " \n", "😀", "\U0001f468\u200d\U0001f469", "ᄒ", "뷁" * 5000, "\ud800 a\x00", "\u0958\u0344", "\u200b"]
    tagger = ner.load(entity_model)

    assert [passage.text for passage in tagger(texts)] == texts
    assert [tagger(text).text for text in texts] == texts


def test_column_file_retains_other_columns_and_entities_cover_whole_tokens(entity_model, write_file):
    rows = "# note\n1\t김민수\t{}\t-\tx\n2\t씨는\t{}\t-\t-\n3\t서울에서\t{}\t-\t-\n4\t왔다.\t{}\t-\t-\n\n"
    malformed_record = "1\t나\n\n"
    input_path = write_file(rows.format("O", "S-X", "O", "O") + malformed_record)

    output = run_cli("ner", "tag", input_path, "-m", entity_model, status=3).stdout

    assert output in [rows.format("S-PS", "O", tag, "O") + malformed_record for tag in ("O", "S-LC")]


def test_klue_sentence_line_is_rewritten(entity_model, write_file):
    text = "박준도 부산까지 걸었다."
    input_path = write_file(f"## a\t{text}\n" + "".join(f"{character}\tO\n" for character in text))

    output = run_cli("ner", "tag", input_path, "-m", entity_model).stdout

    assert output.startswith("## a\t<박준:PS>도 <부산:LC>까지 걸었다.\n박\tB-PS\n준\tI-PS\n도\tO\n \tO\n부\tB-LC\n")


def test_output_is_batch_invariant(entity_model, corpus):
    passages = list(ner.read(corpus))
    tagger = ner.load(entity_model, jobs=1)

    assert tagger(passages)[:9] == [tagger(passage) for passage in passages[:9]]


def test_backends_agree(entity_model, corpus):
    batch = DocumentBatch(passages=list(ner.read(corpus)))

    onnx_batch = EntityPredictor(entity_model, KiwiAnalyzer(1)).annotate_batch(batch)
    torch_batch = EntityPredictor(entity_model, KiwiAnalyzer(1), pytorch=True).annotate_batch(batch)

    assert ner.evaluate(onnx_batch.passages, torch_batch.passages)["f1"] > 99


def test_predictor_retains_trees(entity_model, treebank):
    batch = DocumentBatch.from_sentences(list(gumun.read(treebank))[:3]).add_passages()

    annotated = EntityPredictor(entity_model, KiwiAnalyzer(1)).annotate_batch(batch)

    assert annotated.words is batch.words
    assert annotated.sentence_counts.tolist() == [1, 1, 1]
    assert all(passage.entities is not None for passage in annotated.passages)


def test_tagger_accepts_parsed_sentences(entity_model):
    words = [gumun.Word("박준도", head=3), gumun.Word("부산까지", head=3), gumun.Word("걸었다.", head=0)]
    sentence = gumun.Sentence(words, ["# sent_id = a"])
    tagger = ner.load(entity_model)

    (passage,) = tagger([sentence])

    assert str(passage) == "<박준:PS>도 <부산:LC>까지 걸었다."
    assert passage.id == "a"
    assert tagger(sentence) == passage


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["서울", float("nan")], "float at index 1"), ([None], "NoneType at index 0"), ({"text": []}, "got dict")],
)
def test_tagger_reports_index_and_type_of_invalid_item(entity_model, texts, message):
    with pytest.raises(gumun.GumunError, match=message):
        ner.load(entity_model)(texts)


def test_fine_tuning_adds_type_and_retains_others(entity_model, write_file, tmp_path):
    new_corpus = write_file("\n".join(random.Random(1).sample(LINES, 30)).replace("어제", "<어제:DT>"))
    settings = {"training.epochs": 25, "training.learning_rate": 0.02}

    ner.train(new_corpus, tmp_path / "model", dev=new_corpus, init=entity_model, settings=settings)

    passage = ner.load(tmp_path / "model")("어제 박준에게 대전의 책을 주었다.")
    assert str(passage) == "<어제:DT> <박준:PS>에게 <대전:LC>의 책을 주었다."


def test_student_learns_from_cached_teacher_labels(entity_model, corpus, write_file, tmp_path, monkeypatch):
    text_path = write_file("\n".join(passage.text for passage in ner.read(corpus)))
    gold_path = write_file("\n".join(LINES[:4]))
    arguments = ["ner", "train", gold_path, "--dev", corpus, "-o", tmp_path / "model", "--preset", "characters"]
    arguments += [*SET_OPTIONS, "--force", "--teacher", entity_model, "--unlabelled", text_path]

    run_cli(*arguments)
    first_config = read_model_config(tmp_path / "model")
    monkeypatch.setattr(EntityPredictor, "annotate_batch", lambda *_: pytest.fail("the teacher ran again"))
    run_cli(*arguments)

    assert first_config["dev_scores"]["F1"] > 90
    assert first_config["unlabelled"]["sentences"] == len(LINES)
    assert read_model_config(tmp_path / "model") == first_config


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("decoder.kind=stack-pointer", "there is no setting 'decoder.kind'"),
        ('training.repeats={"other.txt"=2}', "'other.txt', but the training files are corpus.txt"),
    ],
)
def test_invalid_setting_is_usage_error(corpus, tmp_path, assignment, message):
    result = run_cli("ner", "train", corpus, "-o", tmp_path / "model", "--set", assignment, status=2)

    assert message in result.stderr


def test_training_on_plain_text_is_an_error(write_file, tmp_path):
    result = run_cli("ner", "train", write_file("비가 왔다.\n눈이 왔다.\n"), "-o", tmp_path / "model", status=1)

    assert ":1: there are no entity tags" in result.stderr


def test_cpu_tagging_imports_neither_pytorch_nor_kiwi(entity_model):
    code = f"""import sys, gumun
gumun.ner.load({str(entity_model)!r})("서울")
print({{"torch", "kiwipiepy"}} & set(sys.modules))"""

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_model_of_other_task_is_refused(entity_model, corpus):
    assert "got task='parser'" in run_cli("ner", "tag", corpus, "-m", "ko", status=1).stderr
    assert "got task='ner'" in run_cli("parse", corpus, "-m", entity_model, "--from", "text", status=1).stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("preset", ["word-context", "char-attention"])
def test_gpu_trains_and_tags(corpus, tmp_path, preset):
    ner.train(corpus, tmp_path / "model", preset=preset, settings=SETTINGS, device="cuda")

    passages = ner.load(tmp_path / "model", "cuda")(ner.read(corpus))

    assert ner.evaluate(corpus, passages)["f1"] > 95
