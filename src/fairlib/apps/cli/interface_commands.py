"""The commands that talk with an agent, or serve it."""

import gc
import sys
from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated

import typer

from fairlib.apps.choice import Choice, with_choice
from fairlib.apps.opening import Opening
from fairlib.apps.options import (
    BaseUrlOption,
    ContinueOption,
    Format,
    FormatOption,
    HostOption,
    LegacyOption,
    ModelOption,
    PlanOption,
    SessionOption,
    VerboseOption,
    Words,
)

app = typer.Typer()
API_PORT, PROXY_PORT, WEB_PORT = 8000, 8100, 7860


@app.command()
@with_choice
def ask(
    choice: Choice,
    question: Words = None,
    output_format: FormatOption = Format.TEXT,
    verbose: VerboseOption = False,
    session: SessionOption = None,
    plan: PlanOption = False,
) -> None:
    """Answer one question. Text that is piped in goes before it."""
    from fairlib.apps.cli import chat as conversation

    conversation.ask(question or [], choice, session, output_format is Format.JSON, verbose, plan)


def open_chat(choice: Choice, opening: Opening, legacy: bool, continues: bool) -> None:
    if continues:
        from fairlib.apps.last_chat import last_chat

        if opening.session_id:
            raise typer.BadParameter("give --continue or --session, not both.")
        choice, id = last_chat(choice)
        opening = replace(opening, session_id=id)
    if not legacy and sys.stdin.isatty() and sys.stdout.isatty():
        if find_spec("textual") and find_spec("sqlalchemy"):
            gc.disable()  # what imports make lasts, so looking for garbage in it is wasted
            try:
                from fairlib.apps.tui.app import run
            finally:
                gc.freeze()
                gc.enable()
            run(choice, opening)
            return
        print(
            "For the full-screen chat, install the 'tui' extra, as in `pip install '.[tui]'`.",
            file=sys.stderr,
        )
    from fairlib.apps.cli import chat as conversation

    if not conversation.chat(choice, opening):
        raise typer.Exit(1)


@app.command()
@with_choice
def chat(
    choice: Choice,
    question: Words = None,
    verbose: VerboseOption = False,
    session: SessionOption = None,
    legacy: LegacyOption = False,
    continues: ContinueOption = False,
    plan: PlanOption = False,
) -> None:
    """Talk, starting with QUESTION if there is one. `fair` alone does this too."""
    open_chat(choice, Opening(session, " ".join(question or ()), verbose, plan), legacy, continues)


@app.command()
@with_choice
def web(choice: Choice, host: HostOption = "127.0.0.1", port: int = WEB_PORT) -> None:
    """Talk in the browser."""
    from fairlib.apps.cli import serve as serving

    serving.web(choice, host, port)


@app.command()
@with_choice
def serve(
    choice: Choice,
    host: HostOption = "127.0.0.1",
    port: int = API_PORT,
    origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site whose pages may call it. May be repeated."),
    ] = None,
) -> None:
    """Serve the agent over HTTP, to front ends and OpenAI's clients too."""
    from fairlib.apps.cli import serve as serving

    serving.serve(choice, host, port, origin or [])


@app.command()
@with_choice
def acp(choice: Choice) -> None:
    """Be an editor's agent, over the Agent Client Protocol. The default preset is coding."""
    import asyncio

    from fairlib.apps.acp.stdio import private_stdio
    from fairlib.core.errors import require_extra

    require_extra("acp", "fair acp", "acp", "sqlalchemy", "mcp")
    with private_stdio() as editor:
        from fairlib.apps.acp import server

        asyncio.run(server.serve(choice, editor))


@app.command()
def proxy(
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    read_only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Tools that only read, as get_*. May be repeated."),
    ] = None,
    host: HostOption = "127.0.0.1",
    port: int = PROXY_PORT,
) -> None:
    """Put the guardrails in front of a model, for clients that bring their own tools."""
    from fairlib.apps.cli import serve as serving

    serving.proxy(model, base_url, read_only or [], host, port)


@app.command()
@with_choice
def tools(
    choice: Choice,
    provider: Annotated[
        str | None, typer.Option(help="Print them as JSON in this provider's format.")
    ] = None,
) -> None:
    """List the built-in tools, or those of the chosen agent."""
    import json

    from fairlib import AbstractChatModel, ToolRegistry
    from fairlib.apps.commands import tool_lines
    from fairlib.apps.presets import build_agent
    from fairlib.apps.terminal import say
    from fairlib.toolkit.built_in import built_in_tools

    registry = built_in_tools().get_all_tools()
    if choice != Choice():
        with build_agent(choice, model=None if choice.model else AbstractChatModel()) as agent:
            registry = dict(agent.tool_registry().get_all_tools())
    found = ToolRegistry(registry.values())
    say(json.dumps(found.for_provider(provider), indent=1) if provider else tool_lines(found))
