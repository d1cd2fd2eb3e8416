"""The `fair` command. Each command imports its work when it runs, so that help comes at once."""

import gc
import io
import os
import sys
import warnings
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

import fairlib
from fairlib.apps.choice import Choice, with_choice
from fairlib.apps.cli import interface_commands as cli_interfaces
from fairlib.apps.cli import knowledge_commands as cli_knowledge
from fairlib.apps.cli import mcp_commands as cli_mcp
from fairlib.apps.cli import run_commands as cli_runs
from fairlib.apps.opening import Opening
from fairlib.apps.options import (
    AgentOption,
    BaseUrlOption,
    ContinueOption,
    Format,
    FormatOption,
    HostOption,
    JournalOption,
    LegacyOption,
    ModelOption,
    PlanOption,
)

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
# The commands before which nobody is asked to trust the folder.
_NEVER_ASK = ("init", "trust", "changes", "undo", "acp")

app = typer.Typer(
    help="An agent with tools. Without a command, it opens the chat.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fair {fairlib.__version__}")
        raise typer.Exit


class Mode(StrEnum):
    CLI = auto()
    WEB = auto()
    API = auto()


@app.callback(invoke_without_command=True)
@with_choice
def _open(
    choice: Choice,
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
    mode: Annotated[
        Mode, typer.Option(case_sensitive=False, help="The same as chat, web or serve.")
    ] = Mode.CLI,
    legacy: LegacyOption = False,
    host: HostOption = "127.0.0.1",
    port: Annotated[int | None, typer.Option(help="For --mode web or api.")] = None,
    continues: ContinueOption = False,
    plan: PlanOption = False,
) -> None:
    serves = host != "127.0.0.1" or port is not None
    chats = legacy or continues or plan
    if context.invoked_subcommand:
        if choice != Choice() or serves or chats or mode is not Mode.CLI:
            raise typer.BadParameter("put the options after the command.")
    elif serves if mode is Mode.CLI else chats:
        raise typer.BadParameter(
            "--host and --port are for web and api, and --legacy, --continue and --plan for cli."
        )
    at_a_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    if at_a_terminal and context.invoked_subcommand not in _NEVER_ASK and "--help" not in sys.argv:
        from fairlib.apps.cli import trust as trusting

        trusting.offer()
    if context.invoked_subcommand:
        return
    if mode is Mode.CLI:
        cli_interfaces.open_chat(choice, Opening(plan=plan), legacy, continues)
    else:
        from fairlib.apps.cli import serve as serving

        usual = cli_interfaces.WEB_PORT if mode is Mode.WEB else cli_interfaces.API_PORT
        (serving.web if mode is Mode.WEB else serving.serve)(
            choice, host, usual if port is None else port
        )


@app.command()
def init() -> None:
    """Write a commented fair.yaml and .env.example."""
    from fairlib.apps.cli import setup as setting_up

    setting_up.init()


@app.command()
def doctor(model: ModelOption = None, base_url: BaseUrlOption = None) -> None:
    """Check the model, keys, extras, sandbox and MCP servers, and say how to mend each."""
    from fairlib.apps.cli import setup as setting_up
    from fairlib.core.sync import run_sync

    if not run_sync(setting_up.doctor(model, base_url)):
        raise typer.Exit(1)


@app.command()
def models() -> None:
    """Name the best local models for 4, 8 and 16 GB of memory, and show which are here."""
    from fairlib.apps.cli.models import show_models

    show_models()


def _share(text: str) -> float:
    """0.8, 80 and 80% all mean four in five."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise typer.BadParameter("write a share such as 0.8 or 80%.")
    return number / 100 if number > 1 or "%" in text else number


@app.command("eval")
def evaluate(
    cases: Annotated[Path, typer.Argument(help="A YAML or JSONL file of cases.")],
    model: Annotated[
        list[str] | None, typer.Option("--model", "-m", help="A model to score. May be repeated.")
    ] = None,
    agent: AgentOption = None,
    deps: Annotated[
        str | None,
        typer.Option(metavar="package.module:name", help="A function that makes a case's deps."),
    ] = None,
    base_url: BaseUrlOption = None,
    judge: Annotated[str | None, typer.Option(help="The model that judges rubrics.")] = None,
    output_format: FormatOption = Format.TEXT,
    fail_under: Annotated[
        float | None,
        typer.Option(parser=_share, metavar="SHARE", help="Exit with 1 if a model scores less."),
    ] = None,
    results: Annotated[
        Path | None, typer.Option(help="Where outcomes are kept. Default: under .fair/eval.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Run every case again.")] = False,
    record: Annotated[
        Path | None, typer.Option(help="Write the model's replies to this file.")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(help="Take the replies from this recording, and call no model.")
    ] = None,
    show: Annotated[
        str | None, typer.Option(metavar="ID", help="Print a case's last transcript, and run none.")
    ] = None,
) -> None:
    """Score models on your cases. An interrupted run goes on from where it stopped."""
    from fairlib.apps.cli import evaluation as evaluating

    results, as_json = results or evaluating.results_path(cases), output_format is Format.JSON
    if show is not None:
        evaluating.show(show, results, as_json)
        return
    options = evaluating.Options(
        model or [], base_url, agent, deps, judge, results, fresh, record, replay
    )
    report = evaluating.run(cases, options)
    if not evaluating.print_report(report, as_json, fail_under):
        raise typer.Exit(1)


@app.command()
def changes(
    project: JournalOption = None,
    brief: Annotated[bool, typer.Option("--brief", help="Name the files, without diffs.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Keep them all for good.")] = False,
) -> None:
    """Show what agents have changed in a project."""
    from fairlib.apps.cli import project as commands

    commands.changes(project, brief, accept)


@app.command()
def undo(
    number: Annotated[
        int | None, typer.Argument(help="Which snapshot. Default: the newest.")
    ] = None,
    project: JournalOption = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only this many changesets.")] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Take the latest undo back.")] = False,
    snapshot: Annotated[
        bool, typer.Option("--snapshot", help="Restore a snapshot, over anyone's later changes.")
    ] = False,
) -> None:
    """Take agents' changes back. A file that you have changed since is left as it is."""
    from fairlib.apps.cli import project as commands

    if not commands.undo(project, last, redo, snapshot, number):
        raise typer.Exit(1)


@app.command()
def trust(
    file: Annotated[Path, typer.Argument(help="A folder, or its settings.")] = Path("fair.yaml"),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the trust.")] = False,
) -> None:
    """Show what a folder's settings and .env ask for, and let all of it apply."""
    from fairlib.apps.cli import trust as trusting

    trusting.trust(file, yes, revoke)


app.add_typer(cli_interfaces.app)
app.add_typer(cli_knowledge.app)
app.add_typer(cli_mcp.app)
app.add_typer(cli_runs.app)


def _warning_line(message: object, *where: object, **more: object) -> str:
    from fairlib.apps.terminal import inert

    return f"Warning: {inert(str(message))}\n"


def main() -> None:
    # At Python's default, the collector goes through all that was imported, again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack a character
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = _warning_line
    try:
        app(prog_name="fair")
    except fairlib.FairlibError as error:
        from fairlib.apps.terminal import note

        note(f"Error: {' '.join(str(error).splitlines())}")
        sys.exit(1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:  # a normal exit would wait for a download or a load to end
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise
