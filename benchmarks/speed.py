"""Time every command through the shell, a pipe and Python, beside its peers, and update docs/benchmarks.md.

    python benchmarks/speed.py DATA WORK PEERS_PYTHON [--pattern REGEX] [--runs N] [--baseline CHECKOUT]

PEERS_PYTHON is the interpreter of an environment with ufal.udpipe, spacy, mecab-ko and kiwipiepy. A case is named
`benchmark/variant/size`, such as `parse text/pipe/1M`. The selected cases run in rounds, so that a change in the
machine's speed affects them equally. The others keep their results from earlier runs, which are in WORK/speed.json.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from common import format_header, format_row
from speed_cases import BENCHMARKS, LINE_COUNTS, OUTPUT_DIRECTORY_NAME, STANDARD_SIZES, Python, Shell, Variant
from timing import Measurement, measure_commands
from workspace import Workspace

MARKER = "<!-- benchmarks/speed.py -->\n"
SIZE_HEADINGS = {"1": "1 sentence", "1k": "1,000", "1M": "1M words", "4.7M": "4.7M words"}

type Results = dict[str, list[Measurement]]


class Case(NamedTuple):
    name: str
    variant: Variant
    size: str
    checkout: Path | None = None  # the source of gumun, if it is not the installed one


def iterate_cases(sizes: list[str], baseline: Path | None) -> Iterator[Case]:
    for benchmark_name, benchmark in BENCHMARKS.items():
        for size in filter(sizes.__contains__, benchmark.sizes):
            for variant_name, variant in benchmark.variants.items():
                yield Case(f"{benchmark_name}/{variant_name}/{size}", variant, size)
                if baseline and isinstance(variant, Shell | Python):
                    yield Case(f"{benchmark_name}/baseline {variant_name}/{size}", variant, size, baseline)


def measure_cases(
    cases: list[Case], workspace: Workspace, run_count: int, repeat_limit: float
) -> Iterator[tuple[str, list[Measurement]]]:
    """After each run, yield the case's name and its measurements so far. A case that fails has none."""
    invocations = {case.name: case.variant.build_invocation(workspace, LINE_COUNTS[case.size]) for case in cases}
    output_directory = workspace.directory / OUTPUT_DIRECTORY_NAME
    results: Results = {case.name: [] for case in cases}
    for _ in range(run_count):
        for case in cases:
            commands, environment = invocations[case.name]
            if case.checkout:
                environment = {**environment, "PYTHONPATH": str(case.checkout.resolve())}
            shutil.rmtree(output_directory, ignore_errors=True)
            output_directory.mkdir()
            try:
                results[case.name].append(measure_commands(commands, environment))
            except subprocess.CalledProcessError as error:
                print(f"{case.name}: exit status {error.returncode}\n{error.stderr[-1000:]}", file=sys.stderr)
                results[case.name].clear()
            yield case.name, results[case.name]
        cases = [case for case in cases if results[case.name] and results[case.name][0].seconds < repeat_limit]


def summarize_runs(measurements: list[Measurement]) -> Measurement:
    """Return the median times and the maximum memory."""
    seconds, cpu_seconds, megabytes = zip(*measurements, strict=True)
    return Measurement(median(seconds), median(cpu_seconds), max(megabytes))


def format_seconds(seconds: float) -> str:
    return f"{seconds:#.3g}".rstrip(".")


def format_tables(results: Results) -> str:
    """Return a table of the benchmarks that have the standard sizes, and one of the others, without the baseline."""
    summaries = {name: summarize_runs(measurements) for name, measurements in results.items() if measurements}
    measured_sizes = {name.rpartition("/")[2] for name in summaries}
    standard_sizes = [size for size in STANDARD_SIZES if size in measured_sizes]
    standard_rows = [format_header("seconds", "", *map(SIZE_HEADINGS.get, standard_sizes), "MB")]
    other_rows = [format_header("", "", "seconds", "MB")]
    for benchmark_name, benchmark in BENCHMARKS.items():
        is_standard = benchmark.sizes[0] in STANDARD_SIZES
        sizes = standard_sizes if is_standard else benchmark.sizes
        rows = standard_rows if is_standard else other_rows
        title = benchmark_name
        for variant_name in benchmark.variants:
            row = [summaries.get(f"{benchmark_name}/{variant_name}/{size}") for size in sizes]
            if measured := list(filter(None, row)):
                cells = [format_seconds(summary.seconds) if summary else "" for summary in row]
                rows.append(format_row(title, variant_name, *cells, f"{measured[-1].megabytes:,.0f}"))
                title = ""
    return "\n\n".join("\n".join(rows) for rows in (standard_rows, other_rows) if len(rows) > 1)


def write_tables(tables: str, document_path: Path) -> None:
    """Replace the text between the two markers in `document_path`, or print `tables` if it has none."""
    sections = document_path.read_text("utf-8").split(MARKER) if document_path.exists() else []
    if len(sections) != 3:
        print(f"\n{tables}")
        return
    sections[1] = f"\n{tables}\n\n"
    document_path.write_text(MARKER.join(sections), "utf-8")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("peers_python")
    parser.add_argument("--pattern", default="", metavar="REGEX", help="select the cases whose name has a match")
    default_sizes = [size for size in LINE_COUNTS if size != "4.7M"]
    parser.add_argument("--sizes", nargs="+", choices=LINE_COUNTS, default=default_sizes, help="default: all but 4.7M")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="0 only prepares the inputs (default: 3)")
    parser.add_argument(
        "--repeat-under", type=float, default=30, metavar="SECONDS", help="a slower case runs once (default: 30)"
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="CHECKOUT", help="also time this source tree, as `baseline VARIANT`"
    )
    parser.add_argument("--document", type=Path, default=Path(__file__).parents[1] / "docs/benchmarks.md")
    parser.add_argument("--list", action="store_true", help="print the names of the selected cases, and exit")
    options = parser.parse_args()
    if options.baseline and not (options.baseline / "gumun/__init__.py").exists():
        parser.error(f"--baseline must be a checkout of gumun, got {options.baseline}")
    return options


def main() -> None:
    options = parse_arguments()
    cases = [case for case in iterate_cases(options.sizes, options.baseline) if re.search(options.pattern, case.name)]
    if not cases:
        sys.exit(f"--pattern {options.pattern!r} matches no case; --list prints their names")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return

    workspace = Workspace(options.data, options.work, options.peers_python)
    results_path = options.work / "speed.json"
    results: Results = json.loads(results_path.read_text()) if results_path.exists() else {}
    for name, measurements in measure_cases(cases, workspace, options.runs, options.repeat_under):
        results[name] = measurements
        results_path.write_text(json.dumps(results))
        if measurements:
            seconds, cpu_seconds, megabytes = summarize_runs(measurements)
            summary = f"{seconds:.2f} s, {cpu_seconds:.2f} CPU s, {megabytes:.0f} MB"
            print(f"{name}, median of {len(measurements)}: {summary}", flush=True)
    if tables := format_tables(results):
        write_tables(tables, options.document)
    if options.runs and (failed_names := [case.name for case in cases if not results[case.name]]):
        sys.exit(f"failed cases: {'; '.join(failed_names)}")


if __name__ == "__main__":
    main()
