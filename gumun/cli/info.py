"""The `info` command."""

import click

from gumun.cli.output import print_line


@click.command()
@click.argument("model", required=False)
def info(model: str | None) -> None:
    """Show a model's card, or list the bundled models."""
    from gumun.model_store.model_card import read_card
    from gumun.model_store.resolution import find_model, list_bundled_models

    if model:
        print_line(read_card(find_model(model)).rstrip())
        return
    for model_directory in list_bundled_models():
        title_line = read_card(model_directory).partition("\n")[0]
        print_line(title_line.removeprefix("# "))
