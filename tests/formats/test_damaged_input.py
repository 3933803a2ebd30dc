"""Randomly damaged input and input beyond the limits give gumun's own errors, and lose no record."""

import random
import re
import resource
import subprocess

import pytest
from click.testing import CliRunner
from format_samples import CONLLU, SAMPLES
from helpers import COMMAND, DATA, EXAMPLES, build_conllu_record, run_cli
from text_mutation import mutate_text

import gumun
from gumun.cli import cli

ROUND_COUNT = 60
SEJONG = "\n; ".join(EXAMPLES.read_text("utf-8").split("\n; ")[:4])


def count_records(text, format):
    """Return the number of records, by rules that are independent of the readers. For brackets it is a minimum."""
    if format == "sejong":
        return len(re.findall(r"(?m)^[ \t]*;", text))
    if format == "jsonl":
        return sum(bool(line.strip()) for line in text.split("\n"))
    if format in ("modu", "etri"):
        return len(re.findall(r'"word": ?\[', text))
    paragraphs = re.split(r"\n\s*\n", text)
    return sum(bool(re.search(r"(?m)^(?:\d+|SHIFT|[A-Z]+-ARC)\t", paragraph)) for paragraph in paragraphs)


@pytest.mark.parametrize(
    ("format", "labels"),
    [("sejong", "ud")]
    + [(name, "sejong") for name in ("sejong", "conllu", "conllx", "klue", "modu", "etri", "jsonl")]
    + [("arc-standard", "sejong"), ("arc-eager", "sejong")],
)
def test_every_damaged_record_is_converted_or_rejected(write_file, tmp_path, format, labels):
    clean_text = SAMPLES["etri"] if format == "etri" else SEJONG
    if format not in ("sejong", "etri"):
        clean_text = run_cli("convert", write_file(SEJONG), "--to", format).stdout
    rng = random.Random(format + labels)
    accepted_count = 0

    for _ in range(ROUND_COUNT):
        text = mutate_text(clean_text, rng)
        rejects = []
        try:
            sentences = list(gumun.convert(write_file(text), labels=labels, on_reject=rejects.append))
        except gumun.GumunError:
            continue
        accepted_count += 1
        assert len(sentences) + len(rejects) >= min(count_records(text, format), count_records(clean_text, format)), (
            text
        )
        assert len(sentences) <= count_records(clean_text, format) + 4
        for output_format in ("klue", "modu", "arc-eager"):
            output_path = tmp_path / output_format
            output_rejects = []
            gumun.write(sentences, output_path, output_format, output_rejects.append)
            written_count = count_records(output_path.read_text("utf-8"), output_format)
            assert written_count + len(output_rejects) == len(sentences), text

    # One syntax error makes a whole JSON file invalid.
    assert accepted_count >= (1 if format in ("modu", "etri") else ROUND_COUNT // 2)


@pytest.mark.parametrize("name", [*SAMPLES, "sejong", "jsonl", "arc-eager"])
def test_commands_raise_no_exception_on_damaged_input(write_file, name):
    clean_text = (DATA / "quirks.txt").read_text("utf-8")[:1500] if name == "sejong" else SAMPLES.get(name)
    clean_text = clean_text or run_cli("convert", write_file(CONLLU), "--to", name).stdout
    rng = random.Random(5)

    for _ in range(ROUND_COUNT):
        input_path = write_file(mutate_text(clean_text, rng))
        command = rng.choice([["convert", "--labels", "ud"], ["convert", "--to", "modu"], ["check"], ["show"]])
        result = CliRunner().invoke(cli, [*command, str(input_path)], catch_exceptions=False)
        assert result.exit_code in (0, 1, 3)


@pytest.mark.parametrize(
    ("command", "create_content", "status", "message"),
    [
        ("parse", lambda: build_conllu_record(*["책 _ _ 책 NNG"] * 100_000), 3, "1,000 words"),
        ("convert", lambda: "; 책\n" + "(NP " * 200_000 + "책/NNG" + ")" * 200_000, 3, "deep"),
        ("parse", lambda: "가" * 20_000_000, 1, "over 4,000,000 characters"),
        ("convert", lambda: '{"words": [' + "[" * 1_000_000 + "\n", 1, "100 levels deep"),
        ("show", lambda: "<" * 3_000_000, 1, "not a known corpus format"),
    ],
    ids=["long-sentence", "deep-tree", "long-line", "deep-json", "markup"],
)
def test_input_beyond_limit_is_refused_within_resource_limits(write_file, command, create_content, status, message):
    def limit_resources():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))

    arguments = [*COMMAND, command, write_file(create_content())]
    result = subprocess.run(arguments, preexec_fn=limit_resources, capture_output=True, text=True, timeout=120)

    assert result.returncode == status
    assert message in result.stderr
    assert "Traceback" not in result.stderr
