"""What speed.py times: each benchmark's variants, and the commands that run them.

In arguments and code, `$input` is the input file, or `-` in a pipe, and `$file` is always the file. `$output` is a
path that does not exist, and `$role_model` is a briefly trained role labeler.
"""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template

from common import GUMUN_COMMAND
from timing import SINGLE_THREAD_ENVIRONMENT, Command
from workspace import BRIEF_ROLE_OPTIONS, Workspace, get_peer_script

type Invocation = tuple[list[Command], Mapping[str, str]]  # concurrent commands, and their environment variables

# The number of lines of text in each size. `1M` and `4.7M` count words of Wikipedia.
LINE_COUNTS = {"1": 1, "1k": 1000, "3k": 3000, "100k": 100_000, "1M": 67_000, "4.7M": None}
STANDARD_SIZES = ("1", "1k", "1M", "4.7M")
OUTPUT_DIRECTORY_NAME = "output"

_SMALL_SIZES = STANDARD_SIZES[:2]
_PIPE_PREFIX = ["bash", "-o", "pipefail", "-c", 'cat "$1" | "${@:2}" | cat', "bash"]
_PYTHON_PRELUDE = """
import os, gumun
def read_text(path): return open(path, encoding="utf-8").read()
"""


def _prepare_paths(template: str, workspace: Workspace, input_name: str, line_count: int | None) -> dict[str, str]:
    input_path = workspace.prepare_input(input_name, line_count)
    paths = {"input": input_path, "file": input_path, "output": workspace.directory / OUTPUT_DIRECTORY_NAME / "result"}
    if "$role_model" in template:
        paths["role_model"] = workspace.prepare_role_model()
    return {name: str(path) for name, path in paths.items()}


@dataclass(frozen=True)
class Shell:
    """A `gumun` command."""

    input_name: str
    arguments: str
    uses_pipe: bool = False

    def build_invocation(self, workspace: Workspace, line_count: int | None) -> Invocation:
        paths = _prepare_paths(self.arguments, workspace, self.input_name, line_count)
        prefix = []
        if self.uses_pipe:
            prefix = [*_PIPE_PREFIX, paths["file"]]
            paths["input"] = "-"
        arguments = [Template(argument).substitute(paths) for argument in shlex.split(self.arguments)]
        return [[*prefix, *GUMUN_COMMAND, *arguments]], {}


@dataclass(frozen=True)
class Python:
    """A program that uses gumun's API."""

    input_name: str
    code: str

    def build_invocation(self, workspace: Workspace, line_count: int | None) -> Invocation:
        paths = _prepare_paths(self.code, workspace, self.input_name, line_count)
        code = Template(self.code).substitute({name: repr(path) for name, path in paths.items()})
        return [[sys.executable, "-P", "-c", _PYTHON_PRELUDE + code]], {}


@dataclass(frozen=True)
class Peer:
    """A script in peers/. One that has an `action` also takes a model."""

    input_name: str
    name: str
    action: str = ""
    is_sharded: bool = True  # whether it runs as one single-threaded process for each core
    is_dev_dependency: bool = False  # whether it is in gumun's environment instead of the peers'

    def build_invocation(self, workspace: Workspace, line_count: int | None) -> Invocation:
        python = sys.executable if self.is_dev_dependency else workspace.peer_python
        prefix: list[str | Path] = [python, get_peer_script(self.name)]
        if not self.is_sharded:
            return [[*prefix, workspace.prepare_input(self.input_name, line_count)]], {}
        shard_paths = workspace.prepare_shards(self.input_name, line_count)
        if not self.action:
            return [[*prefix, path] for path in shard_paths], SINGLE_THREAD_ENVIRONMENT
        model_path = workspace.prepare_peer_model(self.name)
        return [[*prefix, self.action, path, model_path] for path in shard_paths], SINGLE_THREAD_ENVIRONMENT


class OfficialScorer:
    def build_invocation(self, workspace: Workspace, line_count: int | None) -> Invocation:
        path = workspace.prepare_input("parsed.conllu", line_count)
        return [[Path(sys.executable).with_name("udeval"), path, path]], {}


type Variant = Shell | Python | Peer | OfficialScorer


@dataclass(frozen=True)
class Benchmark:
    variants: dict[str, Variant]
    sizes: tuple[str, ...] = STANDARD_SIZES


def _build_interfaces(input_name: str, arguments: str, code: str = "") -> dict[str, Variant]:
    variants: dict[str, Variant] = {"shell": Shell(input_name, arguments)}
    if "$input" in arguments:
        variants["pipe"] = Shell(input_name, arguments, uses_pipe=True)
    if code:
        variants["Python"] = Python(input_name, code)
    return variants


def _build_text_peers(input_name: str) -> dict[str, Variant]:
    return {"Kiwi": Peer(input_name, "kiwi", is_sharded=False), "MeCab-ko": Peer(input_name, "mecab")}


_TEXT = "wikipedia.txt"
_MORPHOLOGY = "morphology.conllu"
_PARSED = "parsed.conllu"
_ENTITIES = "entities.jsonl"
_ROLES = "roles.conllup"
_PIPELINE_CODE = "for _ in gumun.load_pipeline().pipe(read_text($input).splitlines()): pass"
_COUNT_QUERY = 'pattern { V [dictionary_form="먹다"]; V -[NP_OBJ]-> O }'
_WITHOUT_QUERY = "pattern { V [upos=VERB]; V -[obj]-> O } without { V -[nsubj]-> S }"
_ONE_EPOCH = "-o $output --epochs 1"

BENCHMARKS = {
    "parse CoNLL-U": Benchmark(
        _build_interfaces(_MORPHOLOGY, "parse $input", "gumun.write(gumun.load()(gumun.read($input)), os.devnull)")
        | {
            "--to jsonl": Shell(_MORPHOLOGY, "parse $input --to jsonl"),
            "UDPipe 1, greedy": Peer(_MORPHOLOGY, "udpipe", "parse"),
            "spaCy": Peer(_MORPHOLOGY, "spacy", "parse"),
        }
    ),
    "parse text": Benchmark(
        _build_interfaces(_TEXT, "parse $input", "gumun.write(gumun.load()(read_text($input)), os.devnull)")
        | {"pipeline.pipe": Python(_TEXT, _PIPELINE_CODE), "--entities": Shell(_TEXT, "parse $input --entities")}
        | _build_text_peers(_TEXT)
        | {"spaCy, with no morphemes": Peer(_TEXT, "spacy", "parse-text")}
    ),
    "ner tag": Benchmark(
        _build_interfaces(
            _TEXT, "ner tag $input", "gumun.ner.write(gumun.ner.load()(read_text($input).splitlines()), os.devnull)"
        )
        | {
            "spaCy, on Kiwi's morphemes": Peer(_TEXT, "spacy_ner", "tag"),
            "spaCy, on its default tokens": Peer(_TEXT, "spacy_ner", "tag-words"),
        }
    ),
    "srl label": Benchmark(
        _build_interfaces(
            _MORPHOLOGY,
            "srl label $input -m $role_model",
            "gumun.srl.write(gumun.srl.load($role_model)(gumun.read($input)), os.devnull)",
        ),
        _SMALL_SIZES,
    ),
    "search --count": Benchmark(
        _build_interfaces(
            _PARSED,
            f"search '{_COUNT_QUERY}' $input --count O.dictionary_form",
            f"gumun.search({_COUNT_QUERY!r}, $input, count='O.dictionary_form')",
        )
    ),
    "search, with `without`": Benchmark(
        _build_interfaces(
            "ud.conllu",
            f"search '{_WITHOUT_QUERY}' $input",
            f"gumun.write(gumun.search({_WITHOUT_QUERY!r}, $input), os.devnull)",
        )
    ),
    "convert brackets": Benchmark(
        _build_interfaces(
            "parsed.brackets",
            "convert $input --rejects $output",
            "gumun.write(gumun.convert($input, on_reject=lambda reject: None), os.devnull)",
        )
        | {"nltk, only reading": Peer("parsed.brackets", "nltk", is_sharded=False, is_dev_dependency=True)}
    ),
    "convert to JSONL": Benchmark(
        _build_interfaces(_PARSED, "convert $input --to jsonl", "gumun.write($input, os.devnull, 'jsonl')")
    ),
    **{
        f"convert from {name}": Benchmark(_build_interfaces(f"parsed.{name.lower()}", "convert $file"))
        for name in ("KLUE", "JSONL", "Modu")
    },
    "evaluate": Benchmark(
        _build_interfaces(_PARSED, "evaluate $input $file", "gumun.evaluate($input, $input)")
        | {"official scorer": OfficialScorer()}
    ),
    "ner evaluate": Benchmark(
        _build_interfaces(_ENTITIES, "ner evaluate $input $file", "gumun.ner.evaluate($input, $input)")
    ),
    "srl evaluate": Benchmark(
        _build_interfaces(_ROLES, "srl evaluate $input $file", "gumun.srl.evaluate($input, $input)"), _SMALL_SIZES
    ),
    "split": Benchmark(
        _build_interfaces(_PARSED, "split $input -o $output", "gumun.split($input, $output)"), STANDARD_SIZES[1:]
    ),
    "check": Benchmark(_build_interfaces(_PARSED, "check $input")),
    "show": Benchmark(_build_interfaces(_PARSED, "show $input")),
    "train, an epoch": Benchmark(
        _build_interfaces(
            _PARSED, f"train $input {_ONE_EPOCH}", "gumun.train($input, $output, settings={'training.epochs': 1})"
        ),
        ("1k",),
    ),
    "ner train, an epoch": Benchmark(_build_interfaces(_ENTITIES, f"ner train $file {_ONE_EPOCH}"), ("1k",)),
    "srl train, an epoch": Benchmark(
        _build_interfaces(_ROLES, f"srl train $file -o $output {shlex.join(BRIEF_ROLE_OPTIONS)}"), ("1k",)
    ),
    "pretrain vectors, an epoch": Benchmark(
        _build_interfaces(_MORPHOLOGY, f"pretrain vectors $file {_ONE_EPOCH}"), ("1k", "1M")
    ),
    "pretrain lm, an epoch": Benchmark(_build_interfaces(_MORPHOLOGY, f"pretrain lm $file {_ONE_EPOCH}"), ("1k",)),
    "info": Benchmark(_build_interfaces(_TEXT, "info"), ("1",)),
    "--help": Benchmark(_build_interfaces(_TEXT, "--help"), ("1",)),
    "parse 100,000 reviews": Benchmark(
        {
            "shell": Shell("reviews.txt", "parse $input"),
            "CSV table": Shell("reviews.csv", "parse $input --text-field text --id-field id"),
            "pipeline.pipe": Python("reviews.txt", _PIPELINE_CODE),
        }
        | _build_text_peers("reviews.txt"),
        ("100k",),
    ),
    "parse 100,000 chat lines": Benchmark(
        {"shell": Shell("chat.txt", "parse $input")} | _build_text_peers("chat.txt"), ("100k",)
    ),
    "parse 3,000 sentences": Benchmark(
        {
            "one file": Shell(_MORPHOLOGY, "parse $input"),
            "3,000 files": Shell("files", "parse $input"),
            "3,000 files, to a directory": Shell("files", "parse $input -o $output/"),
        },
        ("3k",),
    ),
}
