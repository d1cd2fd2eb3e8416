"""Options that several commands take."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer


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
ProjectOption = Annotated[
    Path | None, typer.Option(help="Let the agent work on this folder, in the sandbox.")
]
AutoApproveOption = Annotated[
    bool,
    typer.Option("--auto-approve", help="Change the project without asking, after a snapshot."),
]
DocsOption = Annotated[
    Path | None, typer.Option(help="Answer from this file or folder, and cite it.")
]
IndexOption = Annotated[Path | None, typer.Option(help="The index. Default: .fair/knowledge.")]
RememberOption = Annotated[
    bool, typer.Option("--remember", help="Keep facts about you, and recall them.")
]
SkillsOption = Annotated[Path | None, typer.Option(help="A folder of skills.")]
MemoryOption = Annotated[Path | None, typer.Option(help="Default: .fair/memory.")]
UserOption = Annotated[str | None, typer.Option(help="Whose. Default: those of no named user.")]
JournalOption = Annotated[Path | None, typer.Option("--project", help="Default: the nearest one.")]
Words = Annotated[list[str] | None, typer.Argument(metavar="[QUESTION]", show_default=False)]
AgentOption = Annotated[
    str | None, typer.Option(help="package.module:name. Default: one with the calculator.")
]
StoreOption = Annotated[
    str | None,
    typer.Option(help="A folder or a database URL. Default: FAIR_STORE, or .fair/sessions."),
]
SessionOption = Annotated[
    str | None,
    typer.Option(help="Keep the conversation in the store under this id, or go on with it."),
]
