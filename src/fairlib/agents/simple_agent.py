"""One session of the loop, with its parts chosen by hand."""

from __future__ import annotations

import contextlib
import copy
import json
import secrets
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

from fairlib.agents import rules
from fairlib.agents.checkpoints import AgentCheckpoint
from fairlib.agents.tracing import AgentRunTrace, new_trace
from fairlib.core.base_agent import BaseAgent
from fairlib.core.config import current_settings
from fairlib.core.errors import ApprovalRequired, ConfigurationError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.files import save_text
from fairlib.core.interfaces.callbacks import Approver, Validator
from fairlib.core.interfaces.executor import AbstractToolExecutor
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.memory import AbstractMemory
from fairlib.core.interfaces.planner import AbstractPlanner
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.message import Message
from fairlib.core.prompts import AgentCapability
from fairlib.core.records import Decision
from fairlib.core.sync import run_sync
from fairlib.memory.questions import question_from
from fairlib.memory.summarizing import SummarizingMemory
from fairlib.memory.working import WorkingMemory
from fairlib.models.budget import CostBudget, checked_budget
from fairlib.models.requests import ManagedModel
from fairlib.planners.base import ModelPlanner
from fairlib.planners.exchange import paragraphs
from fairlib.runtime.execute import execute
from fairlib.runtime.execution import Parent
from fairlib.runtime.history_source import MemoryMirror
from fairlib.runtime.spec import RunSpec
from fairlib.storage.memory import InMemoryStore
from fairlib.storage.session_log import SessionLog


@dataclass
class _Apart:
    agent: SimpleAgent
    log: SessionLog
    mirror: MemoryMirror
    parent: Parent | None
    run_id: str | None
    taken: bool = False


# These reach `arun` past a subclass's own, whose signature is not ours to change.
_apart: ContextVar[_Apart | None] = ContextVar("apart", default=None)
_listeners: ContextVar[Mapping[int, AgentEventBus]] = ContextVar(
    "listeners", default=MappingProxyType({})
)


class SimpleAgent(BaseAgent):
    """The attributes may be assigned between runs. `stateless` empties the memory before each."""

    def __init__(
        self,
        llm: AbstractChatModel,
        planner: AbstractPlanner,
        tool_executor: AbstractToolExecutor,
        memory: AbstractMemory,
        max_steps: int = 10,
        stateless: bool = False,
        capability: AgentCapability | None = None,
        role_description: str | None = None,
        *,
        events: AgentEventBus | None = None,
        repeat_signature_threshold: int = 3,
        consecutive_error_threshold: int = 3,
        max_actions_per_turn: int | None = None,
        max_parse_attempts: int = 2,
        max_tool_retries: int = 0,
        lifecycle_hooks: rules.Hooks = None,
        stream: bool | None = None,
        budget: CostBudget | None = None,
        approver: Approver | None = None,
    ) -> None:
        if min(max_steps, max_parse_attempts, consecutive_error_threshold) < 1:
            raise ConfigurationError("Steps, attempts and thresholds must be at least 1.")
        if repeat_signature_threshold < 2 or max_tool_retries < 0:
            raise ConfigurationError("A repeat takes at least 2 calls, and retries at least 0.")
        rules.check_functions(approver=approver)
        self._llm = llm
        self.planner = planner
        self._check_model()
        self.tool_executor = tool_executor
        self.memory = memory
        self.max_steps = max_steps
        self.stateless = stateless
        self.capability = capability
        self.role_description = role_description
        self.events = events or AgentEventBus()
        self.repeat_signature_threshold = repeat_signature_threshold
        self.consecutive_error_threshold = consecutive_error_threshold
        self.max_actions_per_turn = max_actions_per_turn
        self.max_parse_attempts = max_parse_attempts
        self.max_tool_retries = max_tool_retries
        self.lifecycle_hooks = lifecycle_hooks
        self.stream = stream
        self.budget = checked_budget(budget)
        self.approver = approver
        self.last_trace: AgentRunTrace | None = None
        self._log = SessionLog(InMemoryStore(), SessionKey(None, secrets.token_hex(8)))
        self._mirror = MemoryMirror(memory, planner, stateless)

    @property
    def llm(self) -> AbstractChatModel:
        return self._llm

    @llm.setter
    def llm(self, model: AbstractChatModel) -> None:
        """The planner is what asks the model, so it follows."""
        if hasattr(self, "_llm") and getattr(self.planner, "llm", None) is self._llm:
            vars(self.planner)["llm"] = model
        self._llm = model

    def _check_model(self) -> None:
        held = getattr(self.planner, "llm", None)
        if isinstance(held, AbstractChatModel) and held is not self.llm:
            raise ConfigurationError(
                "The planner holds another model than the agent's llm, which would never be "
                "asked: give both the same object. To change both, assign agent.llm."
            )

    async def arun(
        self,
        user_input: str | Message,
        *,
        resume: bool = False,
        validator: Validator | None = None,
        lifecycle_hooks: rules.Hooks = None,
        max_retries: int = 2,
        generation_options: Mapping[str, Any] | None = None,
    ) -> str:
        """With `resume`, a paused run goes on, and a question in memory is not added again.

        `lifecycle_hooks` run after the agent's own, which stay in force.
        """
        self._check_model()
        if self.budget and not (
            isinstance(self.planner, ModelPlanner) or isinstance(self.llm, ManagedModel)
        ):
            raise ConfigurationError(
                "A budget cannot see a planner of your own call a model of your own: "
                "give the planner and the agent ResilientModel(model)."
            )
        config, apart = current_settings(), _apart.get()
        apart = apart if apart and apart.agent is self and not apart.taken else None
        mirror = apart.mirror if apart else self._mirror
        abilities = self.capability.to_detailed_description() if self.capability else None
        spec = RunSpec(
            planner=self.planner,
            executor=self.tool_executor,
            config=config,
            bus=self.events,
            model=self.llm,
            model_name=self.llm.describe_config().model_name,
            max_steps=self.max_steps,
            instructions=paragraphs([self.role_description, abilities]) or None,
            memory=mirror,
            hooks=[
                *rules.listed_hooks(self.lifecycle_hooks),
                *rules.listed_hooks(lifecycle_hooks),
                *rules.hooks_in(config),
            ],
            policies=[rules.policy_from(config)],
            audit_log=rules.audit_log_in(config),
            approver=self.approver,
            can_ask=self.approver is not None,
            budget=self.budget,
            account=self.budget.shared_account if self.budget else None,
            options=generation_options or {},
            stream=config.streaming.enabled if self.stream is None else self.stream,
            validator=validator,
            max_answer_retries=max_retries,
            max_parse_attempts=self.max_parse_attempts,
            max_tool_retries=self.max_tool_retries,
            max_actions=self.max_actions_per_turn,
            repeat_threshold=self.repeat_signature_threshold,
            error_threshold=self.consecutive_error_threshold,
        )
        question: Message | None = question_from(user_input, (), config.limits)
        how: dict[str, Any] = {"listener": _listeners.get().get(id(self))}
        if apart:
            apart.taken, log = True, apart.log
            how |= {"resume": not apart.run_id, "run_id": apart.run_id, "parent": apart.parent}
            how["deps"] = apart.parent.run.deps if apart.parent else None
        else:
            log = self._log
            how["resume"] = bool(
                resume and log.state.latest_run and log.state.latest_run.open_calls
            )
            if resume and question:
                asked = [m for m in await self.memory.aget_history() if m.is_question]
                question = None if asked and asked[-1].content == question.content else question
            mirror.memory, mirror.planner = self.memory, self.planner
            mirror.stateless = self.stateless and not resume
        result = await execute(spec, log, question, **how)
        if result.pending:
            raise ApprovalRequired(result.pending, self)
        return str(result.output)

    async def _run_nested(self, parent: Parent, session_id: str, prompt: str, output: Any) -> str:
        if output not in (None, str):
            raise ConfigurationError("A SimpleAgent answers in text: use an Agent for `output`.")
        return await self._run_apart(prompt, parent.log_for(session_id), parent)

    async def _run_apart(
        self,
        prompt: str,
        log: SessionLog | None = None,
        parent: Parent | None = None,
        run_id: str | None = None,
    ) -> str:
        """Run, or resume, in another session and with an empty memory. It goes through `arun`."""
        log = log or SessionLog(InMemoryStore(), self._log.key)
        async with contextlib.AsyncExitStack() as stack:
            if type(self.memory) in (WorkingMemory, SummarizingMemory):
                memory = copy.copy(self.memory)
                vars(memory)["history"] = []
            else:  # one of the user's own cannot be copied, so runs take turns with it
                await stack.enter_async_context(self._log.writing())
                (memory := self.memory).clear()
            mirror = MemoryMirror(memory, self.planner, stateless=True)
            stack.callback(_apart.reset, _apart.set(_Apart(self, log, mirror, parent, run_id)))
            return await self.arun(prompt)

    async def arun_with_trace(
        self,
        user_input: str | Message,
        *,
        trace_metadata: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> AgentRunTrace:
        """If the run raises, its trace is in `last_trace`."""

        async def run(listener: AgentEventBus) -> str:
            token = _listeners.set({id(self): listener})
            try:
                return await self.arun(user_input, **options)
            finally:
                _listeners.reset(token)

        self.last_trace = trace = new_trace(user_input, trace_metadata)
        return await trace.follow(run)

    def run_with_trace(
        self,
        user_input: str | Message,
        *,
        trace_metadata: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> AgentRunTrace:
        return run_sync(self.arun_with_trace(user_input, trace_metadata=trace_metadata, **options))

    def save_state(
        self, path: str | Path | None = None, *, metadata: Mapping[str, Any] | None = None
    ) -> AgentCheckpoint:
        history = copy.deepcopy(list(self.memory.get_history()))
        checkpoint = AgentCheckpoint(len(history), metadata=dict(metadata or {}), messages=history)
        if path is not None:
            save_text(path, json.dumps(checkpoint.to_dict(), indent=1))
        return checkpoint

    def load_state(self, path: AgentCheckpoint | Mapping[str, Any] | str | Path) -> AgentCheckpoint:
        """Put the memory back as it was. What tools have done since stays done."""
        (checkpoint := AgentCheckpoint.read(path)).restore(self.memory)
        return checkpoint

    async def adecide(
        self,
        call_id: str,
        *,
        approve: bool,
        reason: str | None = None,
        by: str | None = None,
        remember: bool = False,
    ) -> None:
        """Answer one pending request, then call `arun(..., resume=True)`."""
        await self._log.decide(Decision(call_id, approve, reason, by), remember)

    def decide(
        self,
        call_id: str,
        *,
        approve: bool,
        reason: str | None = None,
        by: str | None = None,
        remember: bool = False,
    ) -> None:
        run_sync(self.adecide(call_id, approve=approve, reason=reason, by=by, remember=remember))
