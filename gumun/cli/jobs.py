"""The options and messages of the commands that rewrite a corpus."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import Decorator, combine_options, inputs_argument, jobs_option
from gumun.cli.output import format_count, print_message
from gumun.document.layers import Layer
from gumun.formats.registry import list_output_formats

if TYPE_CHECKING:
    from gumun.io.sources import Source
    from gumun.jobs.events import JobEvent
    from gumun.jobs.job import JobResult
    from gumun.jobs.spec import JobSpec

_FORMATS_BY_SUFFIX = {".conllu": "conllu", ".parquet": "parquet"}

force_option = click.option("--force", is_flag=True, help="Replace files even if their content is lost.")
job_options = combine_options(
    inputs_argument,
    click.option(
        "-o", "--output", type=click.Path(allow_dash=True), help="A file, or a directory that mirrors the inputs."
    ),
    force_option,
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster."),
)


def resolve_option_path(name: str | None) -> str | None:
    """Return an absolute path that every worker can read. A pipe, such as `<(...)`, is copied to a temporary file."""
    if not name or not (path := Path(name)).exists():
        return name
    if path.is_file() or path.is_dir():
        return str(path.resolve())
    from tempfile import TemporaryDirectory

    copy_path = Path(click.get_current_context().with_resource(TemporaryDirectory()), path.name)
    copy_path.write_bytes(path.read_bytes())
    return str(copy_path)


def resolve_model_name(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    """Make the path of a model directory absolute, and leave the name of a bundled model or repository unchanged."""
    from gumun.model_store.directory import WEIGHTS

    return resolve_option_path(name) if name and Path(name, WEIGHTS).exists() else name


def model_option(default: str | None) -> Decorator:
    """Return the `--model` option, which is required if there is no `default` to show."""
    help_text = "A model directory, bundled model or Hugging Face repository."
    if default:
        help_text += f"  [default: {default}]"
    return click.option("-m", "--model", required=not default, callback=resolve_model_name, help=help_text)


def infer_output_format(to: str | None, output: str | None, layer: Layer) -> str | None:
    """Return `to`, or else the format that the suffix of `output` names, if there is one and it can hold `layer`."""
    if to or not output or Path(output).is_dir():
        return to
    from gumun.io.sources import strip_compression_suffix

    suffix = strip_compression_suffix(Path(output)).suffix.lower()
    if suffix == ".csv":
        raise click.UsageError(f"{output}: CSV cannot hold an analysis, which is nested; write .jsonl or .parquet")
    format = _FORMATS_BY_SUFFIX.get(suffix)
    return format if format in list_output_formats(layer) else None


def run_job_command(
    context: CommandContext,
    spec: JobSpec,
    title: str,
    inputs: tuple[str, ...],
    output: str | None,
    scheduler: str | None,
    force: bool,
) -> tuple[list[Source], JobResult]:
    """Run `spec` with the values of `job_options`, showing its progress under `title`."""
    from gumun.jobs.events import RecordRejected, WaitingForWorker
    from gumun.jobs.runner import is_output_directory, run_job

    is_directory = is_output_directory(output, inputs)
    sources = context.find_sources(inputs, [output])
    with context.show_progress(sources, title, to_stdout=not output) as update_progress:

        def handle_event(event: JobEvent) -> None:
            match event:
                case RecordRejected(reject):
                    context.report_reject(reject)
                case WaitingForWorker(address):
                    print_message(f"Connected to {address}; waiting for a worker.")
                case _:
                    update_progress()

        result = run_job(
            spec,
            sources,
            output,
            on_event=handle_event,
            input_paths=inputs,
            jobs=context.jobs,
            scheduler=scheduler,
            force=force,
        )
    if output and is_directory:
        written_files = format_count(result.written_file_count, "file")
        print_message(f"Wrote {written_files} in {Path(output)}; {result.skipped_file_count:,} had been done already.")
    if result.failures:
        context.failure = "\n  ".join([f"{format_count(len(result.failures), 'file')} failed:", *result.failures])
    return sources, result
