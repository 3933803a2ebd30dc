import errno
import hashlib
import json
import unicodedata
from itertools import chain, repeat
from unittest import mock

import pytest
from helpers import EXAMPLES, build_conllu_record, parse_conllu, read_directory, run_cli
from job_helpers import MALFORMED_RECORD, read_tree

PARTITIONS = ("train", "dev", "test")


def build_records(count, get_document=lambda number: 0):
    """Return different sentences of one to five words."""
    records = []
    for number in range(count):
        words = [f"말{number} 0 x", *[f"말{number} 1 x"] * (number % 5)]
        comments = [f"# sent_id = d{get_document(number)}-{number}", "#odd\tone"]
        records.append(build_conllu_record(*words, comments=comments))
    return records


def read_partitions(directory):
    texts = [(directory / f"{name}.conllu").read_text("utf-8") for name in PARTITIONS]
    return [[record + "\n\n" for record in text.split("\n\n")[:-1]] for text in texts]


def read_manifest(directory):
    return json.loads((directory / "split.json").read_text())


@pytest.fixture
def split_records(write_file, tmp_path):
    def run_split(records, *options, status=0):
        run_cli("split", write_file("".join(records), "all.conllu"), "-o", tmp_path / "out", *options, status=status)
        return read_partitions(tmp_path / "out")

    return run_split


@pytest.mark.parametrize(
    ("options", "expected_sizes"),
    [
        ([], [80, 10, 10]),
        (["--ratio", "0.5:0.2:0.3"], [50, 20, 30]),
        (["--dev", 7, "--test", 3], [90, 7, 3]),
        (["--test", 5], [95, 0, 5]),
    ],
)
def test_partitions_have_requested_sizes_and_unchanged_records_in_order(split_records, options, expected_sizes):
    records = build_records(100)

    partitions = split_records(records, *options)

    assert list(map(len, partitions)) == expected_sizes
    assert sorted(chain(*partitions)) == sorted(records)
    assert all(partition == sorted(partition, key=records.index) for partition in partitions)


def test_split_depends_on_seed_and_not_on_order(split_records):
    records = build_records(100)

    partitions = split_records(records, "--seed", 5)

    assert split_records(records, "--seed", 5) == partitions
    assert split_records(records, "--seed", 6) != partitions
    assert list(map(sorted, split_records(records[::-1], "--seed", 5))) == list(map(sorted, partitions))


@pytest.mark.parametrize("seed", range(5))
def test_variants_of_one_text_are_in_one_partition(split_records, seed):
    variant_sets = [
        [
            build_conllu_record(f"말{number}. 0 x"),
            build_conllu_record(f"말{number} 0 x", ". 1 x"),
            build_conllu_record(unicodedata.normalize("NFD", f"말{number}. 0 x")),
        ]
        for number in range(40)
    ]

    partitions = split_records([*chain(*variant_sets), *build_records(30)], "--seed", seed)

    for variants in variant_sets:
        assert any(set(variants) <= set(partition) for partition in partitions)
    assert sum(map(len, partitions)) == 150


def test_manifest_counts_filtered_sentences(split_records, tmp_path):
    records = [*build_records(100), build_conllu_record("a 2 x", "b 1 x")]

    partitions = split_records(records, "--min-words", 2, "--max-words", 4, "--drop-invalid")

    assert {len(sentence) for sentence in parse_conllu("".join(chain(*partitions)))} == {2, 3, 4}
    manifest = read_manifest(tmp_path / "out")
    assert manifest["left_out"] == {"too short": 20, "too long": 20, "not a tree": 1}
    assert manifest["sentences"] == {"train.conllu": 48, "dev.conllu": 6, "test.conllu": 6}
    assert manifest["inputs"][0]["sha256"] == hashlib.sha256((tmp_path / "all.conllu").read_bytes()).hexdigest()


def test_header_stays_with_next_sentence_after_malformed_record(split_records):
    records = build_records(3)

    train, _, _ = split_records(["# header\n\n", MALFORMED_RECORD, *records], "--test", 0, status=3)

    assert train == ["# header\n" + records[0], *records[1:]]


def test_manifest_command_reproduces_split(split_records, tmp_path):
    partitions = split_records(build_records(100), "--ratio", "6:3:1", "--seed", 9, "--max-words", 4, "--drop-invalid")

    run_cli(*read_manifest(tmp_path / "out")["command"][1:], "-o", tmp_path / "again")

    assert read_partitions(tmp_path / "again") == partitions


def test_folds_test_each_sentence_once(write_file, tmp_path):
    records = build_records(50)

    run_cli("split", write_file("".join(records)), "-o", tmp_path / "out", "--folds", 5)

    folds = [read_partitions(tmp_path / f"out/fold-{number}") for number in range(1, 6)]
    assert sorted(record for _, _, test in folds for record in test) == sorted(records)
    for train, dev, test in folds:
        assert sorted(train + dev + test) == sorted(records)
        assert len(dev) == 10


@pytest.mark.parametrize("has_newdoc", [False, True])
def test_document_is_in_one_partition(split_records, has_newdoc):
    records = build_records(200, lambda number: 0 if has_newdoc else number // 10)
    if has_newdoc:
        records[::10] = ["# newdoc\n" + record for record in records[::10]]

    partitions = split_records(records, "--by", "document")

    assert list(map(len, partitions)) == [160, 20, 20]
    for start in range(0, 200, 10):
        assert any(set(records[start : start + 10]) <= set(partition) for partition in partitions)


@pytest.mark.parametrize("seed", range(10))
def test_documents_with_common_sentence_are_in_one_partition(split_records, seed):
    duplicates = [build_conllu_record("네 0 x", comments=[f"# sent_id = d{number}-999"]) for number in (3, 4)]
    records = build_records(200, lambda number: number // 10)

    partitions = split_records(records + duplicates, "--by", "document", "--seed", seed)

    assert any({*records[30:50], *duplicates} <= set(partition) for partition in partitions)


def test_sentence_of_every_document_is_rejected_outside_train(split_records):
    duplicates = [build_conllu_record("네 0 x", comments=[f"# sent_id = d{number}-999"]) for number in range(20)]
    records = build_records(200, lambda number: number // 10)

    partitions = split_records(records + duplicates, "--by", "document", status=3)

    assert [len(set(partition) & set(duplicates)) for partition in partitions] == [16, 0, 0]


@pytest.mark.parametrize(
    "names",
    [
        ["train.txt", "dev.txt", "test.txt"],
        ["train_ids.txt", "valid_ids.txt", "eval_ids.txt"],
        ["train", "eval", "test"],
    ],
)
def test_id_lists_determine_partitions(split_records, write_file, tmp_path, names):
    records = build_records(6)
    write_file("The ids of a paper.", "ids/README.txt")
    for name, ids in zip(names, ["d0-4\r\nd0-0\r\n", "d0-1\n\n", "d0-2\nd0-77"], strict=True):
        write_file(ids, f"ids/{name}")

    partitions = split_records(records, "--ids", tmp_path / "ids")

    assert partitions == [[records[0], records[4]], [records[1]], [records[2]]]
    assert read_manifest(tmp_path / "out")["left_out"] == {"not listed": 2}
    assert read_manifest(tmp_path / "out")["notes"] == {"listed ids have no sentence": 1}


@pytest.mark.parametrize(
    ("name", "message"),
    [("holdout.txt", "would be unused"), ("training.txt", "could both be"), ("test.txt", "another partition")],
)
def test_unusable_id_list_is_error(write_file, tmp_path, name, message):
    write_file("d0-0\n", "ids/train.txt")
    write_file("d0-0\n", f"ids/{name}")

    assert message in run_cli("split", EXAMPLES, "-o", tmp_path / "out", "--ids", tmp_path / "ids", status=1).stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--ratio", "8:2"], 2, "train:dev:test"),
        (["--ratio", "1:nan:1"], 2, "train:dev:test"),
        (["--ratio", "8:1:1", "--dev", 1], 2, "choose one of --ratio"),
        (["--dev", 5, "--test", 5], 1, "leave none of the 10 sentences"),
        (["--min-words", 9], 1, "10 too short"),
        (["--by", "document"], 1, "the input has 1"),
    ],
)
def test_impossible_split_writes_nothing(write_file, tmp_path, options, status, message):
    input_path = write_file("".join(build_records(10)))

    assert message in run_cli("split", input_path, "-o", tmp_path / "out", *options, status=status).stderr
    assert not (tmp_path / "out").exists()


def test_split_cannot_replace_its_input(write_file):
    text = "".join(build_records(20))
    input_path = write_file(text, "data/train.conllu")

    assert "would replace" in run_cli("split", input_path, "-o", input_path.parent, status=2).stderr
    assert input_path.read_text("utf-8") == text


@pytest.mark.parametrize("options", [["--folds", 3], []])
def test_new_split_removes_files_of_previous_one(tmp_path, options):
    run_cli("split", EXAMPLES, "-o", tmp_path / "reused", "--folds", 4)

    run_cli("split", EXAMPLES, "-o", tmp_path / "reused", *options)

    run_cli("split", EXAMPLES, "-o", tmp_path / "new", *options)
    assert read_tree(tmp_path / "reused") == read_tree(tmp_path / "new")
    assert not (tmp_path / "reused/fold-4").exists()


@pytest.mark.parametrize(
    ("previous_options", "name"),
    [(None, "test.conllu"), (None, "split.json"), ([], "dev.conllu"), (["--folds", 3], "fold-3/dev.conllu")],
    ids=["foreign", "foreign-manifest", "edited", "edited-stale"],
)
def test_foreign_or_edited_file_needs_force(write_file, tmp_path, previous_options, name):
    if previous_options is not None:
        run_cli("split", EXAMPLES, "-o", tmp_path, *previous_options)
    path = write_file("annotated by hand", name)
    previous_files = read_tree(tmp_path)

    assert f"{path} is not an unedited output" in run_cli("split", EXAMPLES, "-o", tmp_path, status=1).stderr
    assert read_tree(tmp_path) == previous_files
    run_cli("split", EXAMPLES, "-o", tmp_path, "--force")
    assert sorted(read_tree(tmp_path)) == ["dev.conllu", "split.json", "test.conllu", "train.conllu"]


def test_split_of_another_input_is_not_replaced(split_records, tmp_path):
    partitions = split_records(build_records(20))

    assert "--force" in run_cli("split", EXAMPLES, "-o", tmp_path / "out", status=1).stderr
    assert read_partitions(tmp_path / "out") == partitions


@pytest.mark.parametrize("written_file_count", [1, 2, 3])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_interrupted_split_leaves_every_previous_file(tmp_path, error, written_file_count):
    run_cli("split", EXAMPLES, "-o", tmp_path, "--seed", 7)
    previous_files = read_directory(tmp_path)

    with mock.patch("os.fsync", side_effect=chain(repeat(None, written_file_count), [error], repeat(None))):
        run_cli("split", EXAMPLES, "-o", tmp_path, status=1)

    assert read_directory(tmp_path) == previous_files
