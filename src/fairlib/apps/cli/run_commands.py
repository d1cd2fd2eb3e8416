"""The commands for stored sessions, batches and workers."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from fairlib.apps.choice import Choice, with_choice
from fairlib.apps.options import (
    Format,
    FormatOption,
    StoreOption,
    UserOption,
    Words,
)

app = typer.Typer()
AddressOption = Annotated[
    str | None,
    typer.Option(help="Temporal's host:port. Default: TEMPORAL_ADDRESS, or localhost:7233."),
]
QueueOption = Annotated[str, typer.Option(help="Each agent needs a queue of its own.")]


class SessionAction(StrEnum):
    LIST = auto()
    SHOW = auto()
    EXPORT = auto()
    DELETE = auto()
    APPROVALS = auto()
    APPROVE = auto()
    DENY = auto()


@app.command()
def sessions(
    action: Annotated[SessionAction, typer.Argument(case_sensitive=False)] = SessionAction.LIST,
    id: Annotated[str | None, typer.Argument(help="The session.")] = None,
    call: Annotated[str | None, typer.Argument(help="The call to approve or deny.")] = None,
    store: StoreOption = None,
    user: UserOption = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decides, for the audit log.")
    ] = None,
    role: Annotated[
        list[str] | None,
        typer.Option(help="A role of who decides. With `approvals`: only what waits for it."),
    ] = None,
    output_format: FormatOption = Format.TEXT,
) -> None:
    """List, show, export or delete stored conversations, and list and answer their approvals."""
    deciding = action in (SessionAction.APPROVE, SessionAction.DENY)
    listing = action in (SessionAction.LIST, SessionAction.APPROVALS)
    if (id is None) != listing or (call is None) == deciding:
        raise typer.BadParameter(
            "write list or approvals; show, export or delete ID; approve or deny ID CALL."
        )
    if not deciding and (by or (role and action is not SessionAction.APPROVALS)):
        raise typer.BadParameter("--by and --role go with approve and deny; --role with approvals.")
    from fairlib.apps.cli import sessions as commands
    from fairlib.apps.stores import open_store
    from fairlib.core.interfaces.store import SessionKey
    from fairlib.core.records import Decision

    opened, as_json = open_store(store, create=False), output_format is Format.JSON
    if action is SessionAction.APPROVALS:
        commands.list_approvals(opened, user, role or [], as_json)
    elif id is None:
        commands.list_all(opened, user, as_json)
    elif call is not None:
        decision = Decision(call, action is SessionAction.APPROVE, by=by, roles=tuple(role or ()))
        commands.decide(opened, SessionKey(user, id), decision)
    elif action is SessionAction.DELETE:
        commands.delete(opened, SessionKey(user, id))
    else:
        commands.show(opened, SessionKey(user, id), as_json or action is SessionAction.EXPORT)


@app.command()
@with_choice
def batch(
    choice: Choice,
    file: Annotated[Path, typer.Argument(help="A prompt on each line; or JSONL, JSON or CSV.")],
    concurrency: Annotated[int, typer.Option(min=1)] = 4,
    id: Annotated[str | None, typer.Option(help="Default: from the file and the agent.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Default: stdout.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column or field to leave out.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Run every prompt again.")] = False,
    provider_batch: Annotated[
        bool,
        typer.Option("--provider-batch", help="Half price, and up to a day for each step."),
    ] = False,
) -> None:
    """Answer many prompts, as lines of JSON. An interrupted batch goes on where it stopped."""
    from fairlib.agents.batches.batch import Batch
    from fairlib.apps.cli import batch as batching
    from fairlib.apps.cli.prompt_files import read_prompts
    from fairlib.apps.presets import build_agent
    from fairlib.apps.terminal import note

    if out and out.resolve() == file.resolve():
        raise typer.BadParameter("--out would overwrite the prompts.")
    prompts = read_prompts(file, ignore or ())
    with build_agent(choice, stored=True) as chosen:
        name = id or batching.default_id(file, choice, chosen)
        work = Batch(chosen, prompts, name, fresh=fresh, by_provider=provider_batch, report=note)
        if not batching.run(work, prompts, name, concurrency, out):
            raise typer.Exit(1)


@app.command()
@with_choice
def worker(
    choice: Choice,
    address: AddressOption = None,
    queue: QueueOption = "fairlib",
    concurrency: Annotated[int, typer.Option(min=1, help="Runs at once.")] = 20,
) -> None:
    """Serve an agent's runs from Temporal."""
    import asyncio

    from fairlib.apps.cli import worker as working
    from fairlib.apps.presets import build_agent
    from fairlib.durable.temporal import TemporalRuns

    chosen = build_agent(choice, stored=True)
    asyncio.run(working.work(TemporalRuns(chosen.store, address, queue=queue), chosen, concurrency))


@app.command()
def submit(
    question: Words = None,
    session: Annotated[str | None, typer.Option(help="Default: a new one.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Wait, and print the answer.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop the session's run.")] = False,
    approve: Annotated[str | None, typer.Option(metavar="CALL")] = None,
    deny: Annotated[str | None, typer.Option(metavar="CALL")] = None,
    user: UserOption = None,
    store: StoreOption = None,
    address: AddressOption = None,
    queue: QueueOption = "fairlib",
) -> None:
    """Start a run on Temporal, or follow, cancel or approve the one of --session."""
    actions = sum(map(bool, (question, cancel, approve, deny)))
    if actions > 1 or not (question or (session and (actions or follow))):
        raise typer.BadParameter(
            "give a question; or --session with --follow, --cancel, --approve or --deny."
        )
    import asyncio

    from fairlib.apps.cli import worker as working
    from fairlib.apps.stores import open_store
    from fairlib.apps.terminal import note, say
    from fairlib.core.interfaces.store import SessionKey
    from fairlib.durable.temporal import TemporalRuns

    async def act(runs: TemporalRuns, id: str) -> None:
        if question:
            (note if follow else say)(
                id := await runs.asubmit(" ".join(question), session, user=user)
            )
        elif cancel:
            await runs.acancel(id, user=user)
        elif call := approve or deny:
            await runs.adecide(id, call, approve=bool(approve), user=user)
        if follow:
            await working.follow(runs, SessionKey(user, id))

    asyncio.run(act(TemporalRuns(open_store(store), address, queue=queue), session or ""))
