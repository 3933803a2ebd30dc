"""What `evaluate`, `ner evaluate` and `srl evaluate` share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import combine_options
from gumun.cli.output import print_line
from gumun.cli.reports import print_escaped_table, print_json
from gumun.errors import OnReject

if TYPE_CHECKING:
    from gumun.document.batch import DocumentBatch

#: Compares gold batches with system batches, and reports the rejects of each.
type Comparison[T] = Callable[[Iterable[DocumentBatch], Iterable[DocumentBatch], OnReject, OnReject], T]

_KLUE_SCORE_TITLES = {
    "klue_entity_macro_f1": "KLUE entity macro F1",
    "klue_character_macro_f1": "KLUE character macro F1",
}

scoring_arguments = combine_options(
    click.argument("gold", type=click.Path(allow_dash=True)),
    click.argument("systems", nargs=-1, type=click.Path(allow_dash=True), metavar="SYSTEM..."),
    click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each system."),
)


def format_input_name(path: str) -> str:
    return "<stdin>" if path == "-" else click.format_filename(path)


def compare_systems[T](
    context: CommandContext, gold: str, systems: tuple[str, ...], compare: Comparison[T], **read_fields: Any
) -> list[tuple[str, T]]:
    """Return each system's name and its comparison with `gold`, whose rejects are reported only once.

    Args:
        systems: The paths of the system files. The default is standard input.
        read_fields: The `ReadOptions` fields with which all files are read.
    """
    systems = systems or ("-",)
    if [gold, *systems].count("-") > 1:
        raise click.UsageError("only one of the files can be standard input")
    gold_sources = context.find_sources([gold])
    sources_by_system = [context.find_sources([system]) for system in systems]
    buffered_gold = None
    if len(systems) > 1 and not all(source.is_file for source in gold_sources):
        buffered_gold = list(context.read_batches(gold_sources, **read_fields))

    results = []
    for index, (system, system_sources) in enumerate(zip(systems, sources_by_system, strict=True)):
        gold_batches = context.read_batches(gold_sources, **read_fields) if buffered_gold is None else buffered_gold
        result = compare(
            context.track_progress(gold_batches, gold_sources + system_sources, "Scoring"),
            context.read_batches(system_sources, **read_fields),
            context.report_reject if index == 0 else lambda reject: None,
            context.report_reject,
        )
        results.append((format_input_name(system), result))
    return results


def report_span_scores(
    context: CommandContext,
    gold: str,
    systems: tuple[str, ...],
    as_json: bool,
    score_spans: Comparison[dict[str, Any]],
    **read_fields: Any,
) -> None:
    """Print each system's precision, recall and F1, overall and by label."""
    for index, (name, scores) in enumerate(compare_systems(context, gold, systems, score_spans, **read_fields)):
        if as_json:
            print_json({"system": name} | scores)
            continue
        if index:
            print_line("")
        rows = [[name, "precision", "recall", "F1", "gold", "predicted"]]
        for label, label_scores in [("all", scores), *scores["by_label"].items()]:
            percentages = [f"{label_scores[key]:.2f}" for key in ("precision", "recall", "f1")]
            rows.append([label, *percentages, f"{label_scores['gold']:,}", f"{label_scores['predicted']:,}"])
        print_escaped_table(rows)
        if klue_rows := [[title, f"{scores[key]:.2f}"] for key, title in _KLUE_SCORE_TITLES.items() if key in scores]:
            print_line("")
            print_escaped_table(klue_rows)
