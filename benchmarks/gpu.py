"""Time `gumun parse` on a GPU, on all cores and on two. It needs Linux, but neither Kiwi nor a network.

    python benchmarks/gpu.py DATA [--model MODEL] [--joint-model MODEL] [--null-network]

The text is that of DATA/model-labelled, with no line repeated. The joint model's analysis of it is the CoNLL-U input.
"Once loaded" is the rate after the first tenth of the output. Memory is the peak of all processes together.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

DIRECTORY = Path(__file__).parent
REGISTERS = ["news", "wikipedia", "reviews", "statutes", "treebanks", "dialogue", "headlines"]
ROWS = ["text", "small", "transformer", "cpu", "two-cores"]
TRANSFORMER_FRACTION = 0.15  # of the words
TWO_CORE_FRACTION = 0.1
WARMUP_FRACTION = 0.1
BURST_SECONDS = 0.02  # chunks that finish this close together were in one batch
TIMEOUT_SECONDS = 300


def write_text(data_directory: Path, word_limit: int, output_path: Path) -> None:
    word_count = 0
    seen_lines = set()
    with output_path.open("wb") as output:
        for register in REGISTERS:
            data = gzip.decompress((data_directory / "model-labelled" / f"{register}.txt.gz").read_bytes())
            for line in data.splitlines(keepends=True):
                if line not in seen_lines:
                    seen_lines.add(line)
                    word_count += line.count(b" ") + 1
                    output.write(line)
                if word_count >= word_limit:
                    return


def write_prefix(corpus_path: Path, fraction: float, output_path: Path) -> Path:
    with corpus_path.open("rb") as corpus:
        data = corpus.read(int(fraction * corpus_path.stat().st_size))
    output_path.write_bytes(data[: data.rindex(b"\n\n") + 2])
    return output_path


def count_words(corpus_path: Path) -> int:
    """Count the rows of CoNLL-U whose every sentence has a `sent_id` and a `text` comment."""
    line_count = int(subprocess.check_output(["wc", "-l", corpus_path]).split()[0])
    return line_count - 3 * int(subprocess.check_output(["grep", "-ac", "^# sent_id", corpus_path]))


def compute_loaded_rate(chunks: list[list[float]], word_count: int) -> float:
    """Return words a second from the end of the warm-up to the last chunk, given each chunk's time and size."""
    times, sizes = zip(*chunks, strict=True)
    totals = list(accumulate(sizes))
    start_time = next(time for time, total in zip(times, totals, strict=True) if total >= WARMUP_FRACTION * totals[-1])
    later_size = sum(size for time, size in chunks if time > start_time + BURST_SECONDS)
    return word_count * later_size / totals[-1] / max(times[-1] - start_time, BURST_SECONDS)


def wait_for_process(process: subprocess.Popen) -> float:
    """Return the peak memory, in MB, of `process` and its descendants."""
    peak_bytes = 0
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        if time.monotonic() > deadline:
            process.kill()
    return peak_bytes / 1e6


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Benchmark:
    def __init__(self, directory: Path, network: str) -> None:
        self._directory = directory
        self._network = network

    def measure_parse(
        self,
        title: str,
        input_path: Path,
        model: str | Path,
        device: str,
        output_name: str = "output.conllu",
        core_count: int | None = None,
        uses_pipe: bool = False,
    ) -> None:
        """Run one command, and print its row."""
        record_path = self._directory / "record.json"
        output_path = self._directory / output_name
        output_path.unlink(missing_ok=True)
        cores = ",".join(map(str, islice(sorted(os.sched_getaffinity(0)), core_count)))
        command = ["taskset", "-c", cores, sys.executable, DIRECTORY / "recorded_command.py", record_path]
        command += [self._network, "parse", "-" if uses_pipe else input_path, "-m", model, "--device", device]
        command += ["-o", output_path, "--rejects", self._directory / "rejects"]
        feeder = subprocess.Popen(["cat", input_path], stdout=subprocess.PIPE) if uses_pipe else None
        start_time = time.perf_counter()
        process = subprocess.Popen(command, stdin=feeder and feeder.stdout)
        megabytes = wait_for_process(process)
        seconds = time.perf_counter() - start_time
        if process.returncode:
            print_row(title, f"failed with exit status {process.returncode}")
            return
        chunks = json.loads(record_path.read_text())
        word_count = count_words(output_path)
        rates = [f"{rate:,.0f}" for rate in (word_count / seconds, compute_loaded_rate(chunks, word_count))]
        times = [f"{value:.2f}" for value in (chunks[0][0], chunks[-1][0], seconds)]
        print_row(title, f"{word_count:,}", *times, *rates, f"{megabytes:,.0f}")


def run_rows(options: argparse.Namespace, directory: Path) -> None:
    benchmark = Benchmark(directory, "null" if options.null_network else "real")
    gpu_name = "null network" if options.null_network else "GPU"
    text_path = directory / "text.txt"
    corpus_path = directory / "corpus.conllu"
    transformer_directory = directory / "transformer"
    if not text_path.exists():
        write_text(options.data, options.words, text_path)
    has_transformer_row = "transformer" in options.rows and not options.null_network
    builder = None
    if has_transformer_row and not transformer_directory.exists():
        command = [sys.executable, DIRECTORY / "random_transformer.py", options.model, text_path, transformer_directory]
        builder = subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "2"})

    headings = ["words", "first chunk (s)", "last chunk (s)", "whole command (s)", "words/s", "once loaded", "MB"]
    print_row("", *headings)
    print_row("---", *["---:"] * len(headings))
    if "text" in options.rows:
        output_name = "output.conllu" if options.null_network else corpus_path.name
        benchmark.measure_parse(f"{gpu_name}, plain text, joint", text_path, options.joint_model, "cuda", output_name)
    if not corpus_path.exists():
        benchmark.measure_parse("all cores, plain text, joint", text_path, options.joint_model, "cpu", corpus_path.name)
    if builder:
        builder.wait()
    if "small" in options.rows:
        benchmark.measure_parse(f"{gpu_name}, small model", corpus_path, options.model, "cuda")
    if has_transformer_row:
        input_path = write_prefix(corpus_path, TRANSFORMER_FRACTION, directory / "prefix.conllu")
        benchmark.measure_parse("GPU, base-size transformer", input_path, transformer_directory, "cuda")
    if "cpu" in options.rows:
        benchmark.measure_parse("all cores, small model", corpus_path, options.model, "cpu")
    if "two-cores" in options.rows:
        input_path = write_prefix(corpus_path, TWO_CORE_FRACTION, directory / "prefix.conllu")
        for title, uses_pipe in (("two cores, small model, file", False), ("two cores, small model, pipe", True)):
            benchmark.measure_parse(title, input_path, options.model, "cpu", core_count=2, uses_pipe=uses_pipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="ko", help="the small model that parses CoNLL-U")
    parser.add_argument("--joint-model", default="ko", help="the joint model that parses plain text")
    parser.add_argument("--words", type=int, default=10_000_000)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--null-network", action="store_true", help="measure the host's side, without a GPU")
    parser.add_argument("--work-directory", type=Path, help="keep the inputs here, for later runs")
    options = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores, Python {sys.version.split()[0]}\n", flush=True)
    with TemporaryDirectory() as temp_directory:
        directory = options.work_directory or Path(temp_directory)
        directory.mkdir(parents=True, exist_ok=True)
        run_rows(options, directory)


if __name__ == "__main__":
    main()
