"""The `fair` command. Each command imports its work when it runs, so that help comes at once."""

import sys
import warnings
from enum import StrEnum, auto
from typing import Annotated

import typer

import fairlib

app = typer.Typer(
    help="Ask a model that can use tools.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Format(StrEnum):
    TEXT = auto()
    JSON = auto()


ModelOption = Annotated[
    str | None,
    typer.Option("--model", "-m", help="provider:name or an alias. Default: the one at hand."),
]
BaseUrlOption = Annotated[str | None, typer.Option(help="The address of the model's server.")]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Also show timings, tokens and whole results.")
]
Words = Annotated[list[str] | None, typer.Argument(metavar="[QUESTION]", show_default=False)]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fair {fairlib.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def ask(
    question: Words = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    output_format: FormatOption = Format.TEXT,
    verbose: VerboseOption = False,
) -> None:
    """Answer one question. Text that is piped in goes before it."""
    from fairlib.apps import conversation

    conversation.ask(question or [], model, base_url, output_format is Format.JSON, verbose)


@app.command()
def chat(
    question: Words = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    verbose: VerboseOption = False,
) -> None:
    """Talk line by line, starting with QUESTION if there is one."""
    from fairlib.apps import conversation

    if not conversation.chat(" ".join(question or ()), model, base_url, verbose):
        raise typer.Exit(1)


def main() -> None:
    warnings.formatwarning = lambda message, *where, **more: f"Warning: {message}\n"
    try:
        app(prog_name="fair")
    except fairlib.FairlibError as error:
        from fairlib.apps.terminal import note

        note(f"Error: {' '.join(str(error).splitlines())}")
        sys.exit(1)
