"""`gumun check`."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import add_corpus_options, inputs_argument, jobs_option
from gumun.cli.output import format_count, print_line
from gumun.cli.reports import print_escaped_table, print_json
from gumun.visualization.escaping import escape_control_characters

if TYPE_CHECKING:
    from gumun.corpus.validation import Problem

MAX_PRINTED_PER_CODE = 5
_STATISTICS_HEADER = [
    "file",
    "sentences",
    "words",
    "trees",
    "head-final",
    "projective",
    "min / median / max",
    "tag set",
]


class _ProblemReporter:
    """Counts problems, and either collects all of them for JSON or prints the first few of each code."""

    def __init__(self, context: CommandContext, as_json: bool) -> None:
        self._context = context
        self._as_json = as_json
        self.counts: Counter[tuple[str, str]] = Counter()  # by level and code
        self.json_objects: list[dict[str, Any]] = []

    def report_problem(self, problem: Problem) -> None:
        reject = problem.reject
        level = "error" if problem.is_error else "warning"
        self.counts[level, reject.code] += 1
        if problem.is_error:
            self._context.report_reject(reject, quiet=True)
        path = click.format_filename(reject.path)
        if self._as_json:
            self.json_objects.append(
                {"path": path, "line": reject.line, "level": level, "kind": reject.code, "message": reject.reason}
            )
        elif self.counts[level, reject.code] <= MAX_PRINTED_PER_CODE:
            print_line(escape_control_characters(f"{path}:{reject.line}: {level}: {reject.reason}"))

    def print_summary(self) -> None:
        if not self.counts:
            print_line("No problems.")
        for (level, code), count in sorted(self.counts.items()):
            print_line(f"{count:>9,}  {level}: {code}")
        if max(self.counts.values(), default=0) > MAX_PRINTED_PER_CODE:
            print_line(f"Only the first {MAX_PRINTED_PER_CODE} of each kind are listed; --json lists all.")


def _format_statistics_row(name: str, summary: dict[str, Any]) -> list[str]:
    counts = [f"{summary[key]:,}" for key in ("sentences", "words", "trees")]
    percentages = [
        f"{summary[key]:.1f}%" if summary["trees"] else "-" for key in ("head_final_percent", "projective_percent")
    ]
    lengths = "{min} / {median} / {max}".format(**summary["length"])
    return [name, *counts, *percentages, lengths, summary["tag_set"]]


def _print_statistics(file_summaries: dict[str, dict[str, Any]], total: dict[str, Any]) -> None:
    rows = [_format_statistics_row(path, summary) for path, summary in file_summaries.items()]
    if len(rows) != 1:
        rows.append(_format_statistics_row("total", total))
    print_escaped_table([_STATISTICS_HEADER, *rows])
    for noun, counts in (("label", total["labels"]), ("tag", total["tags"])):
        if counts:
            frequencies = ", ".join(f"{name} {count:,}" for name, count in counts.items())
            print_line(f"\n{format_count(len(counts), noun)}: {escape_control_characters(frequencies)}")


@click.command()
@inputs_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every problem.")
@jobs_option
@add_corpus_options
def check(context: CommandContext, inputs: tuple[str, ...], as_json: bool) -> None:
    """Print the problems and the statistics of a corpus.

    Unreadable records, invalid trees and CoNLL-U that fails the UD validator's level 1 are errors, and count as
    rejected. Other problems are warnings.
    """
    from gumun.corpus.conllu_syntax import check_decoding
    from gumun.corpus.statistics import CorpusStatistics
    from gumun.corpus.validation import CorpusValidator, Problem

    sources = context.find_sources(inputs)
    validator = CorpusValidator(strict_conllu=True)
    reporter = _ProblemReporter(context, as_json)
    statistics_by_path: defaultdict[str, CorpusStatistics] = defaultdict(CorpusStatistics)
    for batch in context.track_progress(context.read_batches(sources), sources, "Checking", to_stdout=not as_json):
        if batch.words:
            statistics_by_path[click.format_filename(batch.path)].add_words(batch.words)
        for problem in validator.validate_batch(batch):
            reporter.report_problem(problem)
    for reject in check_decoding(sources):
        reporter.report_problem(Problem(reject, is_error=True))

    file_summaries = {path: statistics.to_dict() for path, statistics in statistics_by_path.items()}
    total = CorpusStatistics.merge(statistics_by_path.values()).to_dict()
    if as_json:
        print_json(total | {"files": file_summaries, "problems": reporter.json_objects})
        return
    if reporter.counts:
        print_line("")
    _print_statistics(file_summaries, total)
    print_line("")
    reporter.print_summary()
