"""The tables of tree scores that both the terminal and the HTML report show."""

from collections.abc import Sequence

from gumun.evaluation.breakdowns import Row, compute_klue_scores
from gumun.evaluation.results import SystemResult

#: Rows of formatted cells, the header first.
type Table = list[list[str]]

BREAKDOWN_TITLES = {
    "by_label": "By label",
    "confusions": "Commonest label confusions",
    "by_length": "By sentence length",
    "by_distance": "By distance to the gold head",
}
_ABBREVIATIONS = {"uas", "las", "ucm", "lcm", "f1", "klue"}
_NUMBER_FORMATS: dict[type, str] = {float: ".2f", int: ","}


def format_heading(key: str) -> str:
    """Return the heading for a JSON key: `KLUE head macro F1` for `klue_head_macro_f1`."""
    return " ".join(word.upper() if word in _ABBREVIATIONS else word for word in key.split("_"))


def format_table(rows: Sequence[Row]) -> Table:
    """Return `rows` as text, with the first row's keys as the header."""
    keys = list(rows[0]) if rows else []
    table = [list(map(format_heading, keys))]
    for row in rows:
        values = [row.get(key, "") for key in keys]
        table.append([format(value, _NUMBER_FORMATS.get(type(value), "")) for value in values])
    return table


def build_summary_table(results: Sequence[SystemResult], klue: bool) -> Table:
    """Return each system's UAS, LAS, UCM and LCM, with their intervals and p-values."""
    is_tokenized_differently = any(result.counts.metrics["Words"].f1 < 100 for result in results)
    rows: list[Row] = []
    for index, result in enumerate(results):
        score_row: Row = {"system": result.name}
        interval_row: Row = {"system": "  95% interval"}
        p_value_row: Row = {"system": "  p, against the first"}
        for name, score in result.scores.items():
            score_row[name] = score.value
            interval_row[name] = f"{score.lower_bound:.1f}-{score.upper_bound:.1f}"
            if score.p_value is not None:
                p_value_row[name] = f"{score.p_value:.3f}"
        if is_tokenized_differently:
            score_row["word_f1"] = result.counts.metrics["Words"].f1
        if klue:
            score_row.update(compute_klue_scores(result.counts))
        rows += [score_row, interval_row]
        if index:
            rows.append(p_value_row)
    return format_table(rows)


def build_metric_table(results: Sequence[SystemResult]) -> Table:
    """Return each system's F1 under each metric, except those for which the gold file has no items."""
    table = [["F1", *(result.name for result in results)]]
    for name, counts in results[0].counts.metrics.items():
        if counts.gold:
            table.append([name, *(f"{result.counts.metrics[name].f1:.2f}" for result in results)])
    return table


def describe_method(result: SystemResult) -> str:
    """Return the size of the gold file and what is scored."""
    counts = result.counts
    punctuation = "counts" if counts.punctuation else "does not count"
    subtypes = "count" if counts.subtypes else "do not count"
    return (
        f"{counts.metrics['Sentences'].gold:,} sentences, {counts.metrics['Words'].gold:,} words. "
        f"Punctuation {punctuation}; label subtypes {subtypes}."
    )
