"""The commands for documents, facts and skills."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from fairlib.apps.options import (
    Format,
    FormatOption,
    IndexOption,
    MemoryOption,
    UserOption,
)

app = typer.Typer()


@app.command()
def ingest(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders.")],
    index: IndexOption = None,
    remove: Annotated[bool, typer.Option("--remove", help="Drop them from the index.")] = False,
) -> None:
    """Index documents. Run it again to take in what has changed."""
    from fairlib.apps.cli import documents

    if not documents.ingest(paths, index, remove):
        raise typer.Exit(1)


@app.command()
def search(
    words: list[str],
    index: IndexOption = None,
    top_k: Annotated[int | None, typer.Option("--top-k", "-k", min=1, help="Default: 5.")] = None,
    output_format: FormatOption = Format.TEXT,
) -> None:
    """Find passages in the index."""
    from fairlib.apps.cli import documents

    documents.search(" ".join(words), index, top_k, output_format is Format.JSON)


class MemoryAction(StrEnum):
    LIST = auto()
    SEARCH = auto()
    FORGET = auto()


@app.command()
def memory(
    action: Annotated[MemoryAction, typer.Argument(case_sensitive=False)] = MemoryAction.LIST,
    words: Annotated[list[str] | None, typer.Argument(metavar="[WORDS or IDS]")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Forget all of this user's.")] = False,
    user: UserOption = None,
    folder: MemoryOption = None,
    output_format: FormatOption = Format.TEXT,
) -> None:
    """List, search or forget what agents remember."""
    from fairlib.apps.cli import memory as commands

    if action is MemoryAction.FORGET:
        commands.forget(words or [], everything, folder, user)
    elif everything or bool(words) != (action is MemoryAction.SEARCH):
        raise typer.BadParameter("write list, search WORDS, forget IDS or forget --all.")
    else:
        query = " ".join(words) if words else None
        commands.show(query, folder, user, output_format is Format.JSON)


@app.command()
def skills(
    folder: Annotated[Path | None, typer.Argument(help="Default: skills.")] = None,
    approve: Annotated[str | None, typer.Option(metavar="ID", help="Apply a proposal.")] = None,
    reject: Annotated[str | None, typer.Option(metavar="ID", help="Drop a proposal.")] = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Take an approval back.")] = None,
    user: UserOption = None,
    memory: MemoryOption = None,
) -> None:
    """List skills, and the changes to them that repeated lessons propose."""
    from fairlib.apps.cli import memory as commands

    deciding = approve or reject or undo
    if deciding and folder:
        raise typer.BadParameter("a proposal names its own skill: leave the folder out.")
    if not (
        commands.decide(approve, reject, undo, memory, user)
        if deciding
        else commands.skills(folder, memory, user)
    ):
        raise typer.Exit(1)
