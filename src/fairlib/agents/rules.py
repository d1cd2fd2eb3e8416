"""What an agent may do, from its arguments and its settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fairlib.core.access import Scope
from fairlib.core.config import Config
from fairlib.core.errors import ConfigurationError, suggestion
from fairlib.core.hooks import LifecycleHooks
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.planner import AbstractPlanner
from fairlib.core.interfaces.tools import AbstractToolRegistry
from fairlib.security.audit import AuditLog
from fairlib.security.policy import Policy, whole_project

Scopes = Iterable[Scope | Mapping[str, Any]]
Hooks = LifecycleHooks | Sequence[LifecycleHooks] | None
PlannerFactory = Callable[[AbstractChatModel, AbstractToolRegistry], AbstractPlanner]

_MODES = ("interactive", "task", "continuous")
_PLANNER_RULE = (
    "planner must be a class such as ReActPlanner, or a function of (model, tools) that makes one."
)


def policy_from(
    config: Config, mode: str | None = None, seed_scopes: Scopes | None = None
) -> Policy:
    section = config.authorization
    mode = section.mode if mode is None else str(mode).lower()
    if mode not in _MODES:
        raise ConfigurationError(f"Unknown mode {mode!r}. {suggestion(mode, _MODES)}")
    given = list(section.seed_scopes if seed_scopes is None else seed_scopes)
    if not all(isinstance(scope, Scope | Mapping) for scope in given):
        raise ConfigurationError("seed_scopes must be a list of Scopes, or of their mappings.")
    scopes = [scope if isinstance(scope, Scope) else Scope(**scope) for scope in given]
    return Policy(mode, (*scopes, *([whole_project()] if section.auto_approve else [])))


def planner_from(
    factory: PlannerFactory, model: AbstractChatModel, tools: AbstractToolRegistry
) -> AbstractPlanner:
    try:
        planner = factory(model, tools)
    except TypeError as error:
        raise ConfigurationError(f"{_PLANNER_RULE} Calling it failed: {error}.") from error
    if not isinstance(planner, AbstractPlanner):
        raise ConfigurationError(f"{_PLANNER_RULE} It gave a {type(planner).__name__}.")
    return planner


def check_functions(**given: object) -> None:
    for name, value in given.items():
        if value is not None and not callable(value):
            raise ConfigurationError(f"{name} must be a function, or None.")


def listed_hooks(given: Hooks) -> list[LifecycleHooks]:
    hooks = list(given) if isinstance(given, Sequence) else [given] if given else []
    if not all(isinstance(hook, LifecycleHooks) for hook in hooks):
        raise ConfigurationError("lifecycle_hooks must be CallableLifecycleHooks(...), or a list.")
    return hooks


def hooks_in(config: Config) -> list[LifecycleHooks]:
    if not (config.hooks.pre_tool_use or config.hooks.post_tool_use):
        return []
    from fairlib.security.shell_hooks import ShellHooks  # slow to import, and seldom used

    return [ShellHooks(config)]


def audit_log_in(config: Config) -> AuditLog | None:
    return AuditLog(path) if (path := config.authorization.audit_log) else None
