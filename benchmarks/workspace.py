"""The inputs and the briefly trained models of the speed benchmarks."""

import csv
import gzip
import os
import subprocess
from itertools import islice
from pathlib import Path

from brackets import format_bracket_record
from common import build_set_options, run_gumun
from taggers import ROLE_SETTINGS
from timing import SINGLE_THREAD_ENVIRONMENT

import gumun
from gumun.io.concurrency import count_available_cores

PEER_DIRECTORY = Path(__file__).parent / "peers"
BRIEF_ROLE_OPTIONS = ["--epochs", "1", *build_set_options(ROLE_SETTINGS | {"training.position_epochs": 1})]
TEXT_PATHS = {
    "wikipedia.txt": "raw/wikipedia.txt.gz",
    "reviews.txt": "model-labelled/reviews.txt.gz",
    "chat.txt": "model-labelled/dialogue.txt.gz",
}


class Workspace:
    """Creates each input and model on first use, and caches it in `directory`."""

    def __init__(self, data_directory: Path, directory: Path, peer_python: str) -> None:
        self.data_directory = data_directory
        self.directory = directory
        self.peer_python = peer_python
        directory.mkdir(parents=True, exist_ok=True)

    def prepare_input(self, name: str, line_count: int | None) -> Path:
        """Return the input `name`, derived from the first `line_count` lines of its text, or from all for None."""
        path = self.directory / f"{line_count or 'all'}-{name}"
        if not path.exists():
            partial_path = path.with_name(f"partial-{path.name}")
            self._write_input(name, line_count, partial_path)
            partial_path.rename(path)
        return path

    def _write_input(self, name: str, line_count: int | None, path: Path) -> None:
        def prepare(source_name: str) -> Path:
            return self.prepare_input(source_name, line_count)

        match name:
            case "wikipedia.txt" | "reviews.txt" | "chat.txt":
                with gzip.open(self.data_directory / TEXT_PATHS[name]) as lines:
                    path.write_bytes(b"".join(islice(dict.fromkeys(filter(bytes.strip, lines)), line_count)))
            case "reviews.csv":
                _write_table(prepare("reviews.txt"), path)
            case "parsed.conllu":
                run_gumun("parse", prepare("wikipedia.txt"), "--from", "lines", "-o", path)
            case "morphology.conllu":
                _remove_trees(prepare("parsed.conllu"), path)
            case "ud.conllu":
                run_gumun("parse", prepare("morphology.conllu"), "-m", "ko-ud", "-o", path)
            case "files":
                _write_sentence_files(prepare("morphology.conllu"), path)
            case "parsed.brackets":
                path.write_text("".join(map(format_bracket_record, gumun.read(prepare("parsed.conllu")))), "utf-8")
            case "parsed.klue" | "parsed.jsonl" | "parsed.modu":
                run_gumun("convert", prepare("parsed.conllu"), "--to", name.removeprefix("parsed."), "-o", path)
            case "entities.jsonl":
                run_gumun("ner", "tag", prepare("wikipedia.txt"), "-o", path)
            case "roles.conllup":
                run_gumun("srl", "label", prepare("parsed.conllu"), "-m", self.prepare_role_model(), "-o", path)
            case _:
                raise ValueError(f"unknown input name {name!r}")

    def prepare_shards(self, name: str, line_count: int | None) -> list[Path]:
        """Split an input into one file for each core, for a single-threaded peer."""
        path = self.prepare_input(name, line_count)
        terminator = b"\n" if name in TEXT_PATHS else b"\n\n"
        records = path.read_bytes().split(terminator)[:-1]
        shard_count = min(count_available_cores(), len(records))
        shard_paths = [path.with_name(f"shard-{index}-{path.name}") for index in range(shard_count)]
        for index, shard_path in enumerate(shard_paths):
            shard_path.write_bytes(terminator.join(records[index::shard_count]) + terminator)
        return shard_paths

    def prepare_role_model(self) -> Path:
        path = self.directory / "role-model"
        if not path.exists():
            run_gumun("srl", "train", self.data_directory / "srl-kaist/dev.conllup", *BRIEF_ROLE_OPTIONS, "-o", path)
        return path

    def prepare_peer_model(self, peer_name: str) -> Path:
        path = self.directory / f"{peer_name}-model"
        if path.exists():
            return path
        arguments = [self.data_directory / "ud-kaist/current-dev.conllu", path]
        if peer_name == "spacy_ner":
            for partition in ("train", "dev"):
                gumun.ner.write(self.data_directory / f"ner-ko/{partition}.tsv", self.directory / f"{partition}.jsonl")
            arguments = [self.directory / "train.jsonl", path, self.directory / "dev.jsonl", "2"]
        command = [self.peer_python, get_peer_script(peer_name), "train", *arguments]
        subprocess.run(command, env=os.environ | SINGLE_THREAD_ENVIRONMENT, check=True)
        return path


def get_peer_script(peer_name: str) -> Path:
    return PEER_DIRECTORY / f"run_{peer_name}.py"


def _write_table(text_path: Path, output_path: Path) -> None:
    with text_path.open(encoding="utf-8") as lines, output_path.open("w", encoding="utf-8", newline="") as output:
        writer = csv.writer(output)
        writer.writerow(["id", "text"])
        writer.writerows(enumerate((line.rstrip("\n") for line in lines), 1))


def _remove_trees(corpus_path: Path, output_path: Path) -> None:
    with corpus_path.open("rb") as lines, output_path.open("wb") as output:
        for line in lines:
            cells = line.split(b"\t")
            if cells[0].isdigit():
                cells[6:8] = [b"_", b"_"]
            output.write(b"\t".join(cells))


def _write_sentence_files(corpus_path: Path, output_directory: Path) -> None:
    output_directory.mkdir(exist_ok=True)
    for index, record in enumerate(corpus_path.read_bytes().split(b"\n\n")[:-1]):
        (output_directory / f"{index:05}.conllu").write_bytes(record + b"\n\n")
