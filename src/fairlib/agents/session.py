"""One conversation with an agent."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from fairlib.agents.approvals import checked_correction
from fairlib.agents.handoffs import along, check_client_tools
from fairlib.agents.rules import check_functions
from fairlib.agents.run import Run, RunArguments
from fairlib.agents.runner import Prompt, Runner
from fairlib.agents.user_data import child_folders
from fairlib.core.approval import role_names
from fairlib.core.context import PLAN_MODE
from fairlib.core.errors import ApprovalRequired, ConfigurationError, InputError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent
from fairlib.core.ids import new_run_id
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.message import Message, Usage
from fairlib.core.records import Decision, ModuleState
from fairlib.core.sync import run_sync
from fairlib.core.tokens import prompt_size
from fairlib.core.types import ApprovalRequest, Result
from fairlib.memory.questions import Files, question_from
from fairlib.runtime.attempt import Attempt
from fairlib.runtime.compaction import counted_size, history_size, summarize
from fairlib.runtime.copying import copy_messages, import_messages, read_messages
from fairlib.runtime.execute import execute
from fairlib.runtime.inbox import check_room
from fairlib.runtime.spec import RunSpec
from fairlib.storage.deletion import delete_session
from fairlib.storage.session_log import SessionLog

if TYPE_CHECKING:
    from fairlib.agents.agent import Agent

_LONGEST_RUN_ID = 200


class Session(Runner):
    """One conversation with an agent. Get one from `agent.session()`.

    Its runs take place one after the other, even if they are started together.

    Example:
        ```python
        from fairlib import Agent

        session = Agent().session("chat-1", user="ana")
        session.run("My name is Ana.")
        print(session.run("What is my name?"))
        ```
    """

    def __init__(
        self, agent: Agent, log: SessionLog, deps: Any, asked: tuple[Any, Any] = (None, None)
    ) -> None:
        self.user, self.id = log.key
        self.deps = deps
        self._agent = agent
        self._log = log
        self._codec = agent._codec
        self._last_arguments = RunArguments(*asked)  # a resume uses them again

    def _session(self) -> Session:
        return self

    def _question(self, prompt: Prompt, files: Files = ()) -> Message:
        return question_from(prompt, files, self._agent.config.limits)

    def _launch_prompt(self, prompt: Prompt, files: Files, arguments: RunArguments) -> Attempt:
        question = self._question(prompt, files)
        self._last_arguments = arguments
        return self._launch(question, arguments, keeps_events=arguments.stream)

    async def _start(
        self, prompt: Prompt, files: Files, arguments: RunArguments, run_id: str | None
    ) -> Run:
        question = self._question(prompt, files)
        check_functions(approver=arguments.approver, on_event=arguments.on_event)
        if not isinstance(arguments.options, Mapping | None):
            raise InputError("options must be a mapping.")
        self._last_arguments = arguments
        # If two callers start the same id at once, the second sees that the log has changed.
        seen_at = None if run_id is None else self._log.position
        if run_id is not None:
            if not (isinstance(run_id, str) and 0 < len(run_id) <= _LONGEST_RUN_ID):
                raise InputError(f"run_id must be text of 1 to {_LONGEST_RUN_ID} characters.")
            if known := await self._known_run(run_id, arguments):
                return await known.aresume() if await known.astatus() == "interrupted" else known
        attempt = self._launch(question, arguments, run_id or new_run_id(), seen_at=seen_at)
        await self._begun(attempt)
        return Run(self, str(attempt.run_id), arguments, attempt)

    async def _known_run(self, run_id: str, arguments: RunArguments) -> Run | None:
        for attempt in self._attempts():
            if attempt.run_id == run_id:
                await asyncio.wrap_future(attempt.begun)
        info = await self._log.store.runs.find(self.user, run_id)
        if info and info.key != self._log.key:
            raise InputError(f"The run {run_id!r} is of another session: choose another id.")
        latest = (await self._log.refresh()).latest_run
        is_latest = latest and latest.run_id == run_id
        # A store that tracks runs in memory does not know those of an earlier process.
        may_be_earlier = info or not self._log.store.runs.is_shared
        is_known = is_latest or (may_be_earlier and await self._log.find_run(run_id))
        return Run(self, run_id, arguments) if is_known else None

    def _launch(
        self,
        question: Message | None,
        arguments: RunArguments,
        run_id: str | None = None,
        *,
        resume: bool = False,
        keeps_events: bool = True,
        seen_at: int | None = None,
        cancels: bool = False,
        shared: RunSpec | None = None,
    ) -> Attempt:
        """Every run of an `Agent` begins and resumes here. A batch's runs have a `shared` setup."""

        async def work() -> Result[Any]:
            spec = shared or await self._agent._build_spec(
                arguments.output, stream=arguments.stream
            )
            if arguments.options or arguments.approver:
                approver = arguments.approver or spec.approver
                spec = replace(spec, run_options=dict(arguments.options or {}), approver=approver)
            if arguments.client_tools and question:
                if not spec.history.is_log:
                    raise ConfigurationError("A SimpleAgent takes no client tools: use an Agent.")
                check_client_tools(arguments.client_tools, self._agent)
                spec = replace(spec, client_tools=arguments.client_tools)
            listener = None
            if arguments.on_event:
                (listener := AgentEventBus()).subscribe(AgentEvent, arguments.on_event)
            return await execute(
                spec,
                self._log,
                question,
                resume=resume or question is None,
                deps=self.deps if arguments.deps is None else arguments.deps,
                listener=listener,
                session=self,
                run_id=run_id,
                attempt=attempt,
            )

        attempt = Attempt(
            self._log,
            self._codec,
            run_id,
            keeps_events=keeps_events,
            service=arguments.service,
            seen_at=seen_at,
            cancels=cancels,
        )
        attempt.start(work(), self._agent._attempts.remove)
        self._agent._attempts.add(attempt)
        return attempt

    async def _begun(self, attempt: Attempt) -> None:
        """Detach the run from its caller. The agent suspends it when the agent is closed."""
        try:
            await asyncio.wrap_future(attempt.begun)
        except asyncio.CancelledError as error:  # the caller never gets the run, so stop it
            await attempt.stop_and_wait(like=error)
            raise
        attempt.is_detached = True
        if not attempt.has_input:
            attempt.outcome()

    def _attempts(self) -> list[Attempt]:
        return self._agent._attempts.in_session(self._log.identity)

    async def aruns(self) -> list[Run]:
        """List the session's runs, oldest first."""
        _, runs = await self._log.replay()
        return [Run(self, run.run_id, RunArguments(stream=True)) for run in runs]

    def runs(self) -> list[Run]:
        """The sync form of `aruns`."""
        return run_sync(self.aruns())

    async def alatest_run(self) -> Run | None:
        """Return the session's last run, or None."""
        latest = (await self._log.refresh()).latest_run
        arguments = replace(self._last_arguments, stream=True)
        return Run(self, latest.run_id, arguments) if latest else None

    def latest_run(self) -> Run | None:
        """The sync form of `alatest_run`."""
        return run_sync(self.alatest_run())

    async def asend(self, text: str) -> bool:
        """Give the current run a message before its next step. Return False if none is running."""
        runs, attempts = self._log.store.runs, self._attempts()
        if attempts and not any(attempt.opened for attempt in attempts):  # it is about to begin
            check_room(len(await runs.messages(self._log.key)))
            return await runs.send(self._log.key, self._question(text).content, None)
        opened = runs.open_in(self._log.key)
        run = Run(self, opened.id, RunArguments()) if opened else await self.alatest_run()
        return bool(run and await run.ais_active() and await run.asend(text))

    def send(self, text: str) -> bool:
        """The sync form of `asend`."""
        return run_sync(self.asend(text))

    async def acreate(self) -> bool:
        """Store the session before its first run. Return False if it already exists."""
        return not (self._attempts() or await self._log.store.sessions(*self._log.key)) and (
            await self._log.create()
        )

    def create(self) -> bool:
        """The sync form of `acreate`."""
        return run_sync(self.acreate())

    async def aimport(
        self,
        messages: Iterable[Message | Mapping[str, Any]],
        *,
        format: Literal["openai", "anthropic"] | None = None,
        trusted: bool = True,
    ) -> None:
        """Fill an empty session with a history. It passes the input checks, and no call runs.

        `format` may be "openai" or "anthropic". Pass `trusted=False` for a client's history: a
        system message, a call or a result in it is then refused.
        """
        spec = await self._agent._build_spec()
        read = read_messages(messages, format, trusted, spec.config.limits)
        await import_messages(spec, self._log, read, self.deps)

    def import_(self, messages: Iterable[Message | Mapping[str, Any]], **more: Any) -> None:
        """The sync form of `aimport`."""
        run_sync(self.aimport(messages, **more))

    async def afork(self, before: str | None = None, id: str | None = None) -> Session:
        """Copy the messages, or those `before` a run, to a new session.

        Approvals are not copied. Plan mode is.
        """
        fork = self._agent.session(id, user=self.user, deps=self.deps, store=self._log.store)
        await copy_messages(self._log, fork._log, before)
        return fork

    def fork(self, before: str | None = None, id: str | None = None) -> Session:
        """The sync form of `afork`."""
        return run_sync(self.afork(before, id))

    async def aset_plan_mode(self, on: bool) -> None:
        """Turn plan mode on or off. In it, only tools that read can run, whatever is approved.

        It is stored with the session. If a run is going, this waits until it stops.
        """
        async with self._log.writing() as writer:
            if bool(on) != bool(self._log.state.module_state.get(PLAN_MODE)):
                await writer.append(ModuleState(PLAN_MODE, bool(on)))

    def set_plan_mode(self, on: bool) -> None:
        """The sync form of `aset_plan_mode`."""
        run_sync(self.aset_plan_mode(on))

    async def ain_plan_mode(self) -> bool:
        """Return whether the session is in plan mode."""
        return bool(await self.astate(PLAN_MODE))

    def in_plan_mode(self) -> bool:
        """The sync form of `ain_plan_mode`."""
        return run_sync(self.ain_plan_mode())

    async def acompact(self, focus: str = "") -> str:
        """Summarise the conversation, and return the summary. The model goes on from that.

        `focus` says what the summary should keep. `history` still gives every message.
        If the summary is no shorter than what it would replace, this raises `InputError`.
        The request counts against the agent's budget, but not against a `UserLimitsModule`.
        """
        return await summarize(await self._agent._build_spec(), self._log, focus, self.deps)

    def compact(self, focus: str = "") -> str:
        """The sync form of `acompact`."""
        return run_sync(self.acompact(focus))

    async def acontext_use(self) -> tuple[int, int | None]:
        """Return about how many tokens the conversation fills, and the model's window if known."""
        agent, state = self._agent, await self._log.refresh()
        able = await agent.model.aget_model_capabilities()
        if (used := counted_size(state)) is None:
            tools = list(agent.tools.get_all_tools().values())[: agent.config.tools.max_visible]
            used = history_size(state) + prompt_size([], [tool.tool_spec for tool in tools])
        return used, agent.context_window or able.max_context_window

    def context_use(self) -> tuple[int, int | None]:
        """The sync form of `acontext_use`."""
        return run_sync(self.acontext_use())

    async def atitle(self) -> str:
        """Return the start of the latest question, as a title."""
        run_state = (await self._log.refresh()).latest_run
        return (
            " ".join(run_state.question.typed[:200].split())[:60]
            if run_state and run_state.question
            else ""
        )

    def title(self) -> str:
        """The sync form of `atitle`."""
        return run_sync(self.atitle())

    def _output_or_raise(self, result: Result[Any]) -> Any:
        if result.pending:
            raise ApprovalRequired(result.pending, self)
        return result.output

    def cancel(self) -> None:
        """Stop this session's runs, from any thread. They raise `RunCancelledError`."""
        attempts = self._attempts()
        for attempt in attempts:
            attempt.signal("cancel")
        if not attempts and (run := self.latest_run()):  # it may be going elsewhere
            run_sync(self._log.store.runs.signal(self._log.key, run.id, "cancel"))

    async def aresume(self, output: Any = None, *, prompt: Prompt | None = None) -> Any:
        """Continue the latest run, and return its answer.

        A finished run just returns it again. If the session has no run yet, `prompt` starts one. So
        a program can simply be restarted.
        """
        question = None if prompt is None else self._question(prompt)
        earlier = self._last_arguments
        arguments = RunArguments(
            output or earlier.output, earlier.deps, earlier.options, earlier.approver
        )
        result = await self._launch(question, arguments, resume=True, keeps_events=False).finish()
        is_text = arguments.output is None and not result.pending
        return result.messages[-1].content if is_text else self._output_or_raise(result)

    def resume(self, output: Any = None, *, prompt: Prompt | None = None) -> Any:
        """The sync form of `aresume`."""
        return run_sync(self.aresume(output, prompt=prompt))

    async def adelete(self) -> bool:
        """Erase the conversation, its nested runs and its children's files.

        Return False if it did not exist.
        """
        return await delete_session(self._log, child_folders(self._agent))

    def delete(self) -> bool:
        """The sync form of `adelete`."""
        return run_sync(self.adelete())

    async def apending(self) -> list[ApprovalRequest]:
        """List the calls that wait for approval, or for a client's result."""
        run_state = (await self._log.refresh()).latest_run
        return run_state.pending if run_state else []

    def pending(self) -> list[ApprovalRequest]:
        """The sync form of `apending`."""
        return run_sync(self.apending())

    async def adecide(
        self,
        call_id: str,
        *,
        approve: bool,
        reason: str | None = None,
        by: str | None = None,
        remember: bool = False,
        roles: Iterable[str] = (),
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        """Approve or deny one waiting call. Then call `aresume`.

        With `remember`, the answer also covers later calls in the request's `scopes`. `by` and
        `roles` identify who decides. `arguments` replace the model's.
        """
        if not (isinstance(by, str | None) and isinstance(reason, str | None)):
            raise InputError("by and reason must be text.")
        if arguments is not None:
            if approve is not True or remember:
                raise InputError("Corrected arguments go with approve=True, and without remember.")
            arguments = checked_correction(arguments, await self._tool_of(call_id))
        decision = Decision(call_id, approve, reason, by, role_names(roles), arguments)
        await self._log.decide(decision, remember)

    async def _tool_of(self, call_id: str) -> AbstractTool | None:
        """None for a nested run's call, or a module's tool that is not known before it starts."""
        state = await self._log.refresh()
        agents = along(self._agent, state.agents)
        call = state.latest_run.calls.get(call_id) if state.latest_run else None
        is_known = len(agents) > len(state.agents)
        return agents[-1].tools.get_all_tools().get(call.tool_name) if call and is_known else None

    async def acurrent_agent(self) -> str | None:
        """Return the name of the agent that is in charge, after any hand-offs."""
        return (self._agent.name, *(await self._log.refresh()).agents)[-1]

    def current_agent(self) -> str | None:
        """The sync form of `acurrent_agent`."""
        return run_sync(self.acurrent_agent())

    def decide(
        self,
        call_id: str,
        *,
        approve: bool,
        reason: str | None = None,
        by: str | None = None,
        remember: bool = False,
        roles: Iterable[str] = (),
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        """The sync form of `adecide`."""
        run_sync(
            self.adecide(
                call_id,
                approve=approve,
                reason=reason,
                by=by,
                remember=remember,
                roles=roles,
                arguments=arguments,
            )
        )

    async def ahistory(self) -> list[Message]:
        """Return every message of the conversation, calls and results included."""
        return await self._log.history()

    def history(self) -> list[Message]:
        """The sync form of `ahistory`."""
        return run_sync(self.ahistory())

    async def astate(self, module: str) -> Any:
        """Return what a module last saved in this session, or None."""
        return copy.deepcopy((await self._log.refresh()).module_state.get(module))

    def state(self, module: str) -> Any:
        """The sync form of `astate`."""
        return run_sync(self.astate(module))

    async def ausage(self) -> Usage:
        """Return the tokens and cost of all the session's runs, failed and nested ones included."""
        return (await self._log.refresh()).spent.usage

    def usage(self) -> Usage:
        """The sync form of `ausage`."""
        return run_sync(self.ausage())
