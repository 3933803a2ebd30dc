"""A self-contained HTML report: scores, breakdowns with bar charts, and each system's worst sentences."""

from collections.abc import Sequence
from typing import NamedTuple

from gumun.evaluation.breakdowns import BREAKDOWNS, Row
from gumun.evaluation.counts import SentenceErrors
from gumun.evaluation.results import SystemResult
from gumun.evaluation.tables import (
    BREAKDOWN_TITLES,
    Table,
    build_metric_table,
    build_summary_table,
    describe_method,
    format_table,
)
from gumun.visualization.arcs import Arc
from gumun.visualization.dependency_figure import draw_words
from gumun.visualization.figure import LINE_HEIGHT, Figure, Path, Text, measure_label
from gumun.visualization.templating import render_template

_METRIC_DEFINITIONS = {
    "Tokens": "tokens with the correct boundaries",
    "Sentences": "sentences with the correct boundaries",
    "Words": "words aligned with a gold word",
    "UPOS": "words with the correct universal tag",
    "XPOS": "words with the correct language-specific tags",
    "UFeats": "words with the correct universal features",
    "AllTags": "words with the correct UPOS, XPOS and UFeats",
    "Lemmas": "words with the correct lemma",
    "UAS": "words with the correct head",
    "LAS": "words with the correct head and label",
    "CLAS": "LAS of content words",
    "MLAS": "CLAS that also requires the correct UPOS, UFeats and function-word dependents",
    "BLEX": "CLAS that also requires the correct lemma",
    "Morphemes": "morphemes with the correct form and tag, within aligned words",
}
# For each breakdown with a chart: the key that names a row, and the key of the plotted value.
_CHART_KEYS = {"by_label": ("label", "f1"), "by_length": ("length", "las"), "by_distance": ("distance", "las")}
_MAX_CHART_ROWS = 15
_SERIES_COLOR_COUNT = 6  # the number of `.seriesN` classes in the template
_BAR_HEIGHT = 13
_PIXELS_PER_PERCENT = 3


class _Breakdown(NamedTuple):
    title: str
    chart: Figure | None
    tables: list[tuple[str, Table]]  # with each system's name


def render_html_report(gold_name: str, results: Sequence[SystemResult], klue: bool) -> str:
    """Return the report of `results` against the gold file `gold_name`."""
    variables = {
        "title": "Parser evaluation",
        "gold_name": gold_name,
        "method": describe_method(results[0]),
        "signature": results[0].signature,
        "summary_table": build_summary_table(results, klue),
        "metric_table": build_metric_table(results),
        "metric_definitions": _METRIC_DEFINITIONS,
        "breakdowns": _build_breakdowns(results),
        "worst_sentences": [(result.name, result.counts.worst_sentences) for result in results],
        "draw_errors": _draw_errors,
    }
    return "".join(render_template("report.html.jinja", variables, __package__))


def _build_breakdowns(results: Sequence[SystemResult]) -> list[_Breakdown]:
    system_breakdowns = [(result.name, result.compute_breakdowns(BREAKDOWNS)) for result in results]
    breakdowns = []
    for key, title in BREAKDOWN_TITLES.items():
        series = [(name, rows_by_key[key]) for name, rows_by_key in system_breakdowns]
        chart = _draw_bar_chart(series, *_CHART_KEYS[key]) if key in _CHART_KEYS else None
        breakdowns.append(_Breakdown(title, chart, [(name, format_table(rows)) for name, rows in series]))
    return breakdowns


def _draw_bar_chart(series: Sequence[tuple[str, list[Row]]], group_key: str, value_key: str) -> Figure:
    """Return one group of bars for each row of the first series, with one bar for each (system name, rows)."""
    groups = [str(row[group_key]) for row in series[0][1][:_MAX_CHART_ROWS]]
    left = max(map(measure_label, groups), default=0) + 16
    top = LINE_HEIGHT * len(series) + 8
    group_height = _BAR_HEIGHT * len(series) + 8
    bottom = top + group_height * len(groups)
    figure = Figure(left + 100 * _PIXELS_PER_PERCENT + 20, bottom + 36)

    for percent in range(0, 101, 20):
        x = left + percent * _PIXELS_PER_PERCENT
        figure.paths.append(Path(f"M{x} {top}V{bottom}", "grid"))
        figure.texts.append(Text(x, bottom + 14, str(percent), "tag"))
    figure.texts.append(Text(left + 50 * _PIXELS_PER_PERCENT, bottom + 30, f"{value_key.upper()}, percent", "tag"))
    for group_index, group in enumerate(groups):
        figure.texts.append(Text(left - 6, top + group_height * group_index + group_height // 2 + 4, group, "tag end"))

    for series_index, (name, rows) in enumerate(series):
        css_class = f"series{series_index % _SERIES_COLOR_COUNT}"
        legend_top = LINE_HEIGHT * series_index + 3
        figure.paths.append(Path(f"M{left} {legend_top}h10v10h-10z", css_class))
        figure.texts.append(Text(left + 16, legend_top + 9, name[-45:], "tag start"))
        values = {str(row[group_key]): float(row[value_key]) for row in rows}
        for group_index, group in enumerate(groups):
            y = top + group_height * group_index + _BAR_HEIGHT * series_index + 4
            length = values.get(group, 0) * _PIXELS_PER_PERCENT
            figure.paths.append(Path(f"M{left} {y}h{length:.1f}v{_BAR_HEIGHT - 1}H{left}z", css_class))
    return figure


def _draw_errors(errors: SentenceErrors) -> Figure:
    gold_arcs = [Arc(*arc) for arc in errors.gold_arcs]
    system_arcs = [
        Arc(*system_arc, is_wrong=system_arc != gold_arc)
        for system_arc, gold_arc in zip(errors.system_arcs, errors.gold_arcs, strict=True)
    ]
    return draw_words([word.form for word in errors.sentence.words], arcs=gold_arcs, other_arcs=system_arcs)
