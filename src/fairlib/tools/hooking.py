"""Runs a chain of hooks. Each sees what the one before it left, and any failure is a veto."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from fairlib.core.errors import HookVetoError, describe
from fairlib.core.events import LifecycleHookAction, LifecycleHookEvent, LifecycleHookPoint
from fairlib.core.hooks import (
    HookResult,
    LifecycleHooks,
    PostToolHookContext,
    PreModelHookContext,
    PreToolHookContext,
)
from fairlib.core.message import Message

C = TypeVar("C", PreModelHookContext, PreToolHookContext, PostToolHookContext)

_HOOK_SECONDS = 600
# For each kind of context: where it is in the loop, the field that may change, and by what.
_POINTS = {
    PreModelHookContext: (LifecycleHookPoint.PRE_MODEL, "current_request", "override_request"),
    PreToolHookContext: (LifecycleHookPoint.PRE_TOOL, "tool_input", "override_tool_input"),
    PostToolHookContext: (LifecycleHookPoint.POST_TOOL, "observation", "override_observation"),
}


async def through_hooks(
    hooks: Sequence[LifecycleHooks], context: C, emit: Callable[..., None]
) -> C:
    """The context as the hooks left it. Raises `HookVetoError`."""
    point, field, override = _POINTS[type(context)]
    where = {
        "step": context.step,
        "hook_point": point,
        "tool_name": getattr(context, "tool_name", ""),
    }
    for hook in hooks:
        result = await _result_of(getattr(hook, point.value), context, override)
        if result is None:
            continue
        changed = getattr(result, override)
        action = LifecycleHookAction.PROCEED if changed is None else LifecycleHookAction.MODIFY
        action = action if result.proceed else LifecycleHookAction.VETO
        emit(LifecycleHookEvent, action=action, reason=result.reason, **where)
        if not result.proceed:
            raise HookVetoError(result.reason)
        if changed is not None:
            context = replace(context, **{field: changed})
    return context


async def before_model(
    hooks: Sequence[LifecycleHooks], step: int, history: list[Message], emit: Callable[..., None]
) -> list[Message]:
    """The history, with the current question as the hooks leave it."""
    index = max((i for i, message in enumerate(history) if message.is_question), default=None)
    asked = None if index is None else history[index].content
    try:
        final = await through_hooks(hooks, PreModelHookContext(step, tuple(history), asked), emit)
    except HookVetoError as veto:
        raise HookVetoError(f"A hook stopped the run: {veto}") from None
    if index is None or final.current_request == asked:
        return history
    edited = replace(history[index], content=final.current_request or "")
    return [*history[:index], edited, *history[index + 1 :]]


async def _result_of(hook: Any, context: Any, override: str) -> HookResult | None:
    if hasattr(context, "tool_input"):  # an edit in place would bypass validation
        context = replace(context, tool_input=copy.deepcopy(context.tool_input))
    try:
        async with asyncio.timeout(_HOOK_SECONDS):
            result = await hook(context)
    except Exception as error:
        return HookResult.veto(f"the hook failed ({describe(error)})")
    if not isinstance(result, HookResult | None):
        return HookResult.veto("the hook returned no HookResult")
    for name, value in vars(result).items() if result else ():
        if name.startswith("override") and name != override and value is not None:
            return HookResult.veto(f"the hook gave {name}, which has no meaning at this point")
    return result
