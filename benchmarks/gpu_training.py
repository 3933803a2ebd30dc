"""Train with a preset's `on_gpu` settings and without them, side by side on one GPU, and compare the dev scores.

python benchmarks/gpu_training.py PRESET TRAIN DEV [OPTION OF `gumun train`...]
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory

from gumun.model_store.preset_loader import load_settings
from gumun.parsers.config import ParserSettings

SEEDS = (1, 2, 3)
# Ends the process after the last epoch, before the export.
TRAINING_SCRIPT = """
import os
from gumun import cli
from gumun.cli.training import ConsoleReporter

results = []

def report_epoch(reporter, result):
    results.append(result)
    if result.epoch == result.epoch_count:
        best = [result for result in results if result.is_best][-1]
        scores = ", ".join(f"{name} {score:.2f}" for name, score in best.scores.items())
        print(f"{result.epoch} | {sum(result.seconds for result in results):.1f} | {scores}", flush=True)
        os._exit(0)

ConsoleReporter.report_epoch = report_epoch
cli.main()
"""


def run_training(preset: str, arguments: list[str], run: tuple[bool, int]) -> None:
    on_gpu, seed = run
    batch_words = load_settings(ParserSettings, preset, on_gpu=on_gpu).training.batch_words
    with TemporaryDirectory() as directory:
        command = [sys.executable, "-c", TRAINING_SCRIPT, "train", *arguments, "-o", f"{directory}/model"]
        command += ["--preset", preset, "--set", f"training.seed={seed}"]
        if not on_gpu:  # an explicit batch size disables the `on_gpu` table
            command += ["--set", f"training.batch_words={batch_words}"]
        process = subprocess.run(command, capture_output=True, text=True)
    cells = process.stdout.strip() or process.stderr[-500:]
    print(f"| {'on_gpu' if on_gpu else 'default'} | {batch_words} | {seed} | {cells} |", flush=True)


def main(preset: str, train_path: str, dev_path: str, *options: str) -> None:
    start_time = time.perf_counter()
    print("| settings | batch_words | seed | epochs | seconds | best dev scores |\n" + "|---" * 6 + "|", flush=True)
    runs = list(product((False, True), SEEDS))
    with ThreadPoolExecutor(len(runs)) as executor:
        list(executor.map(partial(run_training, preset, [train_path, "--dev", dev_path, *options]), runs))
    print(f"\nTotal: {time.perf_counter() - start_time:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
