"""Finds the user's own agent from `package.module:name`."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path

from fairlib.agents.agent import Agent
from fairlib.core.errors import ConfigurationError, FairlibError, describe, suggestion


def load_agent(target: str) -> Agent:
    """The named `Agent`, or what the named function returns. The working folder is searched too."""
    module_name, colon, name = target.partition(":")
    if not (module_name and colon and name):
        raise ConfigurationError(f"--agent {target} must look like package.module:name.")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
        if not hasattr(module, name):
            public = (known for known in vars(module) if not known.startswith("_"))
            raise ConfigurationError(f"{module_name} has no {name!r}. {suggestion(name, public)}")
        found = getattr(module, name)
        agent = found() if callable(found) else found
    except FairlibError:
        raise
    except Exception as error:
        raise ConfigurationError(f"Cannot load {target}: {describe(error)}.") from None
    if not isinstance(agent, Agent):
        raise ConfigurationError(f"{target} must be an Agent, or a function that returns one.")
    return agent
