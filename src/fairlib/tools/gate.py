"""What a call must pass before it runs: look-up, validation, hooks, and then the policy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fairlib.core.access import Touch
from fairlib.core.errors import ToolError, ToolInputValidationError, ToolNotFoundError, describe
from fairlib.core.interfaces.executor import CallScope, unknown_outcome
from fairlib.core.interfaces.security import AbstractSecurityManager, managers_in_force
from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.sync import call_off_loop
from fairlib.tools.arguments import to_arguments


async def admit(
    call: Action,
    registry: AbstractToolRegistry,
    scope: CallScope,
    manager: AbstractSecurityManager | None,
) -> tuple[AbstractTool, dict[str, Any], Any]:
    """The tool, its final arguments and its validated input, if the call may run."""
    tool = registry.get_all_tools().get(call.tool_name)
    if scope.was_interrupted(call) and not (tool and tool.idempotent):
        raise unknown_outcome(call.tool_name, "was interrupted")
    if call.problem:
        raise ToolInputValidationError(call.problem)
    if call.tool_name in (hidden := scope.hidden_tools()):
        raise ToolNotFoundError(f"{call.tool_name} is not open now: find it with search_tools.")
    tool = tool or registry.get_by_name(call.tool_name, *([hidden] if hidden else []))
    if tool.requires and (missing := await scope.not_yet_run(tool.requires)):
        raise _too_early(tool, missing, registry)
    arguments, tool_input = validated_input(tool, call.tool_input)
    if (edited := await scope.before(call, arguments)) is not arguments:
        arguments, tool_input = validated_input(tool, edited)
    try:
        if manager and not manager.validate_input(arguments):
            raise ToolError(f"{tool.name} was denied: its input was refused.", code="denied")
        touches = await _touches(tool, tool_input, call, scope)
    except Exception as error:
        refusal = _as_refusal(tool, error)
        if refusal.code == "denied":
            scope.refused(call, "guard", refusal)
        raise refusal from error
    await scope.authorize(call, tool, arguments, tool_input, touches)
    return tool, arguments, tool_input


def _too_early(
    tool: AbstractTool, missing: Sequence[str], registry: AbstractToolRegistry
) -> ToolError:
    if unknown := [name for name in missing if name not in registry.get_all_tools()]:
        return ToolError(
            f"{tool.name} requires {unknown[0]}, which is no tool here.", code="denied"
        )
    return ToolError(f"{tool.name} did not run: call {' and '.join(missing)} first.")


def check_with_managers(
    call: Action, tool: AbstractTool, scope: CallScope, own: AbstractSecurityManager | None
) -> None:
    """The last check, made once for a call, since a manager may count it."""
    managers = filter(None, [*managers_in_force(), own, scope.security_manager])
    try:
        for manager in dict.fromkeys(managers):
            manager.check_call(tool)
    except Exception as error:
        scope.refused(call, "guard", refusal := _as_refusal(tool, error))
        raise refusal from error


def _as_refusal(tool: AbstractTool, error: Exception) -> ToolError:
    if isinstance(error, ToolError):
        return error
    return ToolError(f"{tool.name} was denied: a check failed ({describe(error)}).", code="denied")


async def _touches(
    tool: AbstractTool, tool_input: Any, call: Action, scope: CallScope
) -> list[Touch]:
    declares = type(tool).touches is not AbstractTool.touches
    touches = (
        list(await call_off_loop(tool.touches, tool_input, scope.context(call, tool)))
        if declares
        else []
    )
    needs_approval = tool.approval
    if callable(needs_approval):
        final = tool.arguments_of(tool_input)
        needs_approval = await call_off_loop(needs_approval, scope.context(call, tool), final)
    return [*touches, Touch("call", tool.name)] if needs_approval else touches


def validated_input(tool: AbstractTool, tool_input: Any) -> tuple[dict[str, Any], Any]:
    schema = tool.tool_spec.parameters
    try:
        arguments = to_arguments(tool_input, schema)
        return arguments, tool.validate_arguments(arguments)
    except Exception as error:  # a user's own validator may raise anything
        raise ToolInputValidationError(
            f"Invalid input for {tool.name}: {describe(error)}.", dumps(schema)
        ) from error
