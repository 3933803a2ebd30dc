"""`gumun evaluate`."""

from functools import partial

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import add_corpus_options
from gumun.cli.output import print_line
from gumun.cli.reports import print_escaped_table, print_json
from gumun.cli.scoring import compare_systems, format_input_name, scoring_arguments
from gumun.visualization.escaping import escape_control_characters


@click.command()
@scoring_arguments
@click.option("--by", multiple=True, type=click.Choice(["label", "length", "distance"]), help="Add a breakdown.")
@click.option(
    "--html", type=click.Path(dir_okay=False), help="Also write a report with charts and the worst sentences."
)
@click.option("--no-punct", is_flag=True, help="Exclude punctuation.")
@click.option("--subtypes", is_flag=True, help="Compare label subtypes, so that nmod:poss differs from nmod.")
@click.option("--klue", is_flag=True, help="Add the KLUE leaderboard's macro scores.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True, help="The seed of the bootstrap.")
@add_corpus_options
def evaluate(
    context: CommandContext,
    gold: str,
    systems: tuple[str, ...],
    as_json: bool,
    by: tuple[str, ...],
    html: str | None,
    no_punct: bool,
    subtypes: bool,
    klue: bool,
    seed: int,
) -> None:
    """Score parses against gold trees, as the official UD scorer does.

    With no SYSTEM, or -, the parse is read from standard input. Later systems are tested against the first.
    """
    from gumun.evaluation import tables
    from gumun.evaluation.counts import compare_trees
    from gumun.evaluation.results import compute_results

    compare = partial(compare_trees, punctuation=not no_punct, subtypes=subtypes)
    results = compute_results(compare_systems(context, gold, systems, compare), seed)
    if html:
        from gumun.evaluation.html_report import render_html_report
        from gumun.io.atomic import open_output
        from gumun.io.overwrite import guard_output

        with guard_output(html, [gold, *(systems or ["-"])], "html"), open_output(html) as stream:
            stream.write(render_html_report(format_input_name(gold), results, klue).encode())
    if as_json:
        for result in results:
            print_json(result.to_dict(by, klue))
        return

    print_escaped_table(tables.build_summary_table(results, klue))
    print_line(tables.describe_method(results[0]) + "\n")
    print_escaped_table(tables.build_metric_table(results))
    for result in results:
        for key, rows in result.compute_breakdowns(by).items():
            if rows:
                print_line(f"\n{tables.BREAKDOWN_TITLES[key]}: {escape_control_characters(result.name)}")
                print_escaped_table(tables.format_table(rows))
