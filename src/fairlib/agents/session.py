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
from fairlib.core.errors import ApprovalRequired, ConfigurationError, InputError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent
from fairlib.core.ids import new_run_id
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.message import Message, Usage
from fairlib.core.records import Decision
from fairlib.core.sync import run_sync
from fairlib.core.types import ApprovalRequest, Result
from fairlib.memory.questions import Files, question_from
from fairlib.runtime.attempt import Attempt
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
    """Made by `agent.session()`. Runs that arrive together take place one after the other."""

    def __init__(
        self, agent: Agent, log: SessionLog, deps: Any, asked: tuple[Any, Any] = (None, None)
    ) -> None:
        self.user, self.id = log.key
        self.deps = deps
        self._agent = agent
        self._log = log
        self._codec = agent._codec
        self._last_arguments = RunArguments(*asked)  # for resume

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
        # Of two that start one id together, the second finds that the log has moved on.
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
        # A store that keeps runs for one process has no word of an earlier process's.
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
        """From here on it belongs to nobody, and its agent suspends it when that closes."""
        try:
            await asyncio.wrap_future(attempt.begun)
        except asyncio.CancelledError as error:  # nobody would know of it
            await attempt.stop_and_wait(like=error)
            raise
        attempt.is_detached = True
        if not attempt.has_input:
            attempt.outcome()

    def _attempts(self) -> list[Attempt]:
        return self._agent._attempts.in_session(self._log.identity)

    async def aruns(self) -> list[Run]:
        """All of them, oldest first."""
        _, runs = await self._log.replay()
        return [Run(self, run.run_id, RunArguments(stream=True)) for run in runs]

    def runs(self) -> list[Run]:
        return run_sync(self.aruns())

    async def alatest_run(self) -> Run | None:
        latest = (await self._log.refresh()).latest_run
        arguments = replace(self._last_arguments, stream=True)
        return Run(self, latest.run_id, arguments) if latest else None

    def latest_run(self) -> Run | None:
        return run_sync(self.alatest_run())

    async def asend(self, text: str) -> bool:
        """Tell the run that is going something, before its next step. False if there is none."""
        runs, attempts = self._log.store.runs, self._attempts()
        if attempts and not any(attempt.opened for attempt in attempts):  # it is about to begin
            check_room(len(await runs.messages(self._log.key)))
            return await runs.send(self._log.key, self._question(text).content, None)
        opened = runs.open_in(self._log.key)
        run = Run(self, opened.id, RunArguments()) if opened else await self.alatest_run()
        return bool(run and await run.ais_active() and await run.asend(text))

    def send(self, text: str) -> bool:
        return run_sync(self.asend(text))

    async def acreate(self) -> bool:
        """Make it exist before its first run. False if it does already."""
        return not (self._attempts() or await self._log.store.sessions(*self._log.key)) and (
            await self._log.create()
        )

    def create(self) -> bool:
        return run_sync(self.acreate())

    async def aimport(
        self,
        messages: Iterable[Message | Mapping[str, Any]],
        *,
        format: Literal["openai", "anthropic"] | None = None,
        trusted: bool = True,
    ) -> None:
        """Give an empty session a history. It passes the input checks, and no call in it runs.

        One that is not `trusted`, such as a client's, may hold no system message, call or result.
        """
        spec = await self._agent._build_spec()
        read = read_messages(messages, format, trusted, spec.config.limits)
        await import_messages(spec, self._log, read, self.deps)

    def import_(self, messages: Iterable[Message | Mapping[str, Any]], **more: Any) -> None:
        run_sync(self.aimport(messages, **more))

    async def afork(self, before: str | None = None, id: str | None = None) -> Session:
        """A new session with these messages, or those `before` a run. No approval carries over."""
        fork = self._agent.session(id, user=self.user, deps=self.deps, store=self._log.store)
        await copy_messages(self._log, fork._log, before)
        return fork

    def fork(self, before: str | None = None, id: str | None = None) -> Session:
        return run_sync(self.afork(before, id))

    async def atitle(self) -> str:
        """The start of its latest question."""
        run_state = (await self._log.refresh()).latest_run
        return (
            " ".join(run_state.question.typed[:200].split())[:60]
            if run_state and run_state.question
            else ""
        )

    def title(self) -> str:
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
        """Go on with the latest run. One that has answered returns its answer again.

        If the session has no run yet, `prompt` begins one, so a program can simply be run again.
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
        return run_sync(self.aresume(output, prompt=prompt))

    async def adelete(self) -> bool:
        """Erase the conversation, with its nested runs and its children's files.

        False if there was none.
        """
        return await delete_session(self._log, child_folders(self._agent))

    def delete(self) -> bool:
        return run_sync(self.adelete())

    async def apending(self) -> list[ApprovalRequest]:
        run_state = (await self._log.refresh()).latest_run
        return run_state.pending if run_state else []

    def pending(self) -> list[ApprovalRequest]:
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
        """Answer one pending request. With `remember`, the answer holds for its `scopes`.

        `by` and `roles` are the person's, as your sign-in knows them. `arguments` correct the call.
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
        """The name of the agent that has the conversation, after any hand-offs."""
        return (self._agent.name, *(await self._log.refresh()).agents)[-1]

    def current_agent(self) -> str | None:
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
        """Every message of the conversation, calls and results included."""
        return await self._log.history()

    def history(self) -> list[Message]:
        return run_sync(self.ahistory())

    async def astate(self, module: str) -> Any:
        """What a module last saved in this session, or None."""
        return copy.deepcopy((await self._log.refresh()).module_state.get(module))

    def state(self, module: str) -> Any:
        return run_sync(self.astate(module))

    async def ausage(self) -> Usage:
        """Tokens and cost of all the conversation's runs, failed and nested ones included."""
        return (await self._log.refresh()).spent.usage

    def usage(self) -> Usage:
        return run_sync(self.ausage())
