"""An agent's own model and tools, narrowed, for a part of its task."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fairlib.core.errors import BudgetExceededError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.message import Usage
from fairlib.core.meter import Account
from fairlib.core.sync import maybe_await
from fairlib.runtime.execute import execute_nested
from fairlib.runtime.execution import Parent
from fairlib.runtime.inbox import Inbox


@dataclass(eq=False)
class _TokenLimit:
    limit: int
    used: int
    # As a hold, it is asked how long a reply may be.
    max_tokens: int | None = None

    async def hold(
        self,
        account: Account,
        model: AbstractChatModel,
        prompt_tokens: int,
        max_tokens: int | None,
        options: Mapping[str, Any] | None = None,
    ) -> _TokenLimit:
        if (left := self.limit - self.used - prompt_tokens) <= 0:
            raise BudgetExceededError(f"Its budget of {self.limit:,} tokens is used up.")
        can_cut = "max_tokens" in model.get_model_capabilities().generation_options
        self.max_tokens = left if can_cut and left < (max_tokens or _USUAL_REPLY) else None
        return self

    def settle(self, usage: Usage | None) -> None:
        self.used += _tokens(usage) if usage else 0

    def stated_cost(self, model: AbstractChatModel, usage: Usage) -> None:
        return None


_USUAL_REPLY = 4096


def _tokens(usage: Usage) -> int:
    return (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)


@dataclass(frozen=True)
class Delegate:
    """For `ctx.arun`. `role` follows the agent's instructions, and `tools` narrows its tools."""

    role: str
    tools: Collection[str] | None = None
    max_steps: int | None = None
    max_tokens: int | None = None
    inbox: Inbox | None = None
    listener: AgentEventBus | None = None

    async def _run_nested(self, parent: Parent, session_id: str, prompt: str, output: Any) -> Any:
        above, log = parent.run.agent_spec, parent.log_for(session_id)
        allowed = above.allowed_tools
        if self.tools is not None:
            allowed = frozenset(self.tools) if allowed is None else allowed.intersection(self.tools)
        used = _tokens((await log.refresh()).spent.usage)
        spec = replace(
            above,
            instructions=_followed_by(above.instructions, self.role),
            allowed_tools=allowed,
            max_steps=min(self.max_steps or above.max_steps, above.max_steps),
            budget=_TokenLimit(self.max_tokens, used) if self.max_tokens else None,
            account=None,
            approver=None,
            validator=None,
            handoffs={},
            client_tools=(),
            output=output,
            inbox=self.inbox,
        )
        return await execute_nested(spec, log, prompt, parent, self.listener)


def _followed_by(own: Any, role: str) -> Callable[[Any], Any]:
    async def both(ctx: Any) -> str:
        return f"{(await maybe_await(own(ctx)) if callable(own) else own) or ''}\n\n{role}".strip()

    return both
