"""Finds the user's own agent or tools from `package.module:name`."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from inspect import signature
from pathlib import Path
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.core.errors import ConfigurationError, FairlibError, describe, suggestion
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.tools.function import FunctionTool


def load_agent(target: str) -> Agent:
    agent = load_named(target)
    if not isinstance(agent, Agent):
        raise ConfigurationError(f"{target} must be an Agent, or a function that returns one.")
    return agent


def load_named(target: str) -> Any:
    """The named object, or what the named function returns."""
    found = import_named(target)
    with _loading(target):
        if not callable(found) or isinstance(found, AbstractTool):
            return found
        return FunctionTool(found) if needs_arguments(found) else found()


def needs_arguments(function: Callable[..., Any]) -> bool:
    return any(
        p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        for p in signature(function).parameters.values()
    )


def import_named(target: str) -> Any:
    """The working folder is searched too."""
    module_name, colon, name = target.partition(":")
    if not (module_name and colon and name):
        raise ConfigurationError(f"{target} must look like package.module:name.")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    with _loading(target):
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
        if not hasattr(module, name):
            public = (known for known in vars(module) if not known.startswith("_"))
            raise ConfigurationError(f"{module_name} has no {name!r}. {suggestion(name, public)}")
        return getattr(module, name)


@contextlib.contextmanager
def _loading(target: str) -> Iterator[None]:
    try:
        yield
    except FairlibError:
        raise
    except Exception as error:
        raise ConfigurationError(f"Cannot load {target}: {describe(error)}.") from None
