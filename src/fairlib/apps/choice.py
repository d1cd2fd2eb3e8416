"""What a command line says about the agent. It imports little, so that help comes at once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

import typer

from fairlib.apps.options import AgentOption, BaseUrlOption, IndexOption, ModelOption, StoreOption


class Preset(StrEnum):
    CHAT = auto()
    CODING = auto()
    RESEARCH = auto()
    EVERYTHING = auto()


@dataclass(frozen=True)
class Choice:
    model: ModelOption = None
    base_url: BaseUrlOption = None
    preset: Annotated[
        Preset | None, typer.Option(case_sensitive=False, help="A set of modules. Default: chat.")
    ] = None
    modules: Annotated[
        str | None, typer.Option(metavar="A,B", help="Modules by name, such as tools,retrieval.")
    ] = None
    agent: AgentOption = None
    project: Annotated[
        Path | None, typer.Option(help="Let the agent work on this folder, in the sandbox.")
    ] = None
    auto_approve: Annotated[
        bool,
        typer.Option("--auto-approve", help="Change the project without asking, after a snapshot."),
    ] = False
    docs: Annotated[
        Path | None, typer.Option(help="Answer from this file or folder, and cite it.")
    ] = None
    index: IndexOption = None
    remember: Annotated[
        bool, typer.Option("--remember", help="Keep facts about you, and recall them.")
    ] = False
    skills: Annotated[Path | None, typer.Option(help="A folder of skills.")] = None
    store: StoreOption = None


def with_choice(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command an option for each field of `Choice`, in place of its parameter `choice`."""
    options = inspect.signature(Choice).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "choice"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *options.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        choice = Choice(**{name: given.pop(name) for name in options})
        command(choice=choice, **given)

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
