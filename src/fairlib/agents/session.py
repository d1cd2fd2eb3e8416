"""One conversation with an agent."""

from __future__ import annotations

import asyncio
import copy
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, overload

from fairlib.agents import child_files
from fairlib.agents.deletion import delete_session
from fairlib.agents.inbox import Inbox
from fairlib.agents.log import SessionLog
from fairlib.agents.question import Files, question_from
from fairlib.agents.streaming import events_of
from fairlib.agents.tracing import AgentRunTrace, new_trace
from fairlib.agents.turn import take_turn
from fairlib.core.errors import ApprovalRequired, RunCancelledError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent
from fairlib.core.message import Message, Usage
from fairlib.core.records import Decision
from fairlib.core.sync import iter_sync, run_sync
from fairlib.core.types import ApprovalRequest, Result

if TYPE_CHECKING:
    from fairlib.agents.agent import Agent

T = TypeVar("T")
Prompt = str | Message


class Runner(ABC):
    """The calls that an agent and a session have in common."""

    @abstractmethod
    def _session(self) -> Session:
        """The session that the next run belongs to."""

    @overload
    async def arun(
        self, prompt: Prompt, /, *, files: Files = (), output: None = None, deps: Any = None
    ) -> str: ...

    @overload
    async def arun(
        self, prompt: Prompt, /, *, files: Files = (), output: type[T], deps: Any = None
    ) -> T: ...

    async def arun(
        self, prompt: Prompt, /, *, files: Files = (), output: Any = None, deps: Any = None
    ) -> Any:
        """The answer, as text or as a validated `output`."""
        session = self._session()
        return session._output(await session._ask(prompt, files, output, deps))

    @overload
    def run(
        self, prompt: Prompt, /, *, files: Files = (), output: None = None, deps: Any = None
    ) -> str: ...

    @overload
    def run(
        self, prompt: Prompt, /, *, files: Files = (), output: type[T], deps: Any = None
    ) -> T: ...

    def run(
        self, prompt: Prompt, /, *, files: Files = (), output: Any = None, deps: Any = None
    ) -> Any:
        return run_sync(self.arun(prompt, files=files, output=output, deps=deps))

    async def arun_result(
        self, prompt: Prompt, /, *, files: Files = (), output: Any = None, deps: Any = None
    ) -> Result[Any]:
        """The answer with its usage and messages. A pause is `pending` here, and no error."""
        return await self._session()._ask(prompt, files, output, deps)

    def run_result(
        self, prompt: Prompt, /, *, files: Files = (), output: Any = None, deps: Any = None
    ) -> Result[Any]:
        return run_sync(self.arun_result(prompt, files=files, output=output, deps=deps))

    async def arun_with_trace(
        self,
        prompt: Prompt,
        /,
        *,
        trace_metadata: Mapping[str, Any] | None = None,
        files: Files = (),
        output: Any = None,
        deps: Any = None,
    ) -> AgentRunTrace:
        """The run's `output`, with all its events as plain data."""
        session = self._session()

        async def run(listener: AgentEventBus) -> Any:
            return session._output(
                await session._ask(prompt, files, output, deps, listener, stream=False)
            )

        return await new_trace(prompt, trace_metadata).follow(run)

    def run_with_trace(
        self,
        prompt: Prompt,
        /,
        *,
        trace_metadata: Mapping[str, Any] | None = None,
        files: Files = (),
        output: Any = None,
        deps: Any = None,
    ) -> AgentRunTrace:
        return run_sync(
            self.arun_with_trace(
                prompt, trace_metadata=trace_metadata, files=files, output=output, deps=deps
            )
        )

    def astream(
        self, prompt: Prompt, /, *, files: Files = (), output: Any = None, deps: Any = None
    ) -> AsyncIterator[AgentEvent]:
        """The run's events. The last has the `result`. Closing the iterator cancels the run."""
        session = self._session()
        return events_of(lambda listener: session._ask(prompt, files, output, deps, listener))

    def stream(
        self, prompt: Prompt, /, *, files: Files = (), output: Any = None, deps: Any = None
    ) -> Iterator[AgentEvent]:
        return iter_sync(self.astream(prompt, files=files, output=output, deps=deps))


class Session(Runner):
    """Made by `agent.session()`. Turns that arrive together take place one after the other."""

    def __init__(
        self, agent: Agent, log: SessionLog, deps: Any, asked: tuple[Any, Any] = (None, None)
    ) -> None:
        self.user, self.id = log.key
        self.deps = deps
        self._agent = agent
        self._log = log
        self._last_asked: tuple[Any, Any] = asked  # output type and deps, for resume

    def _session(self) -> Session:
        return self

    async def _ask(
        self,
        prompt: Prompt,
        files: Files,
        output: Any,
        deps: Any,
        listener: AgentEventBus | None = None,
        *,
        run_id: str | None = None,
        stream: bool = True,
    ) -> Result[Any]:
        question = self._question(prompt, files)
        self._last_asked = (output, deps)
        return await self._take_turn(
            question, output, deps, stream and bool(listener), listener=listener, run_id=run_id
        )

    async def _take_turn(
        self,
        question: Message | None,
        output: Any,
        deps: Any,
        stream: bool = False,
        changes: Mapping[str, Any] | None = None,
        **how: Any,
    ) -> Result[Any]:
        async def turn() -> Result[Any]:
            setup = await self._agent._setup(output, stream=stream)
            return await take_turn(
                replace(setup, inbox=inbox, **(changes or {})),
                self._log,
                question,
                deps=self.deps if deps is None else deps,
                session=self,
                on_held=receive,
                **how,
            )

        def receive() -> None:
            """`send` comes here from now on, with what an earlier run had not read."""
            earlier = inboxes.get(self._log.identity, inbox)
            inbox.unread, earlier.unread = earlier.unread, inbox.unread
            inboxes[self._log.identity] = inbox

        inboxes, inbox = self._agent._inboxes, Inbox()
        if not inboxes.setdefault(self._log.identity, inbox).is_open:
            receive()
        try:
            return await self._cancellable(turn)
        finally:
            inbox.is_open = False
            if inboxes.get(self._log.identity) is inbox and not inbox.unread:
                del inboxes[self._log.identity]

    def _question(self, prompt: Prompt, files: Files = ()) -> Message:
        return question_from(prompt, files, self._agent.config.limits)

    def send(self, text: str) -> bool:
        """Tell the run that is going something, before its next step. False if there is none."""
        inbox = self._agent._inboxes.get(self._log.identity)
        return bool(inbox and inbox.put(self._question(text).content))

    async def atitle(self) -> str:
        """The start of its latest question."""
        turn = (await self._log.refresh()).turn
        return " ".join(turn.question.typed[:200].split())[:60] if turn and turn.question else ""

    def title(self) -> str:
        return run_sync(self.atitle())

    async def _cancellable(self, work: Callable[[], Awaitable[T]]) -> T:
        task = asyncio.ensure_future(work())
        self._agent._running[task] = self._log.identity
        try:
            return await task
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if caller is None or caller.cancelling():
                raise
            raise RunCancelledError("The run was cancelled.") from None
        finally:
            del self._agent._running[task]

    def _output(self, result: Result[Any]) -> Any:
        if result.pending:
            raise ApprovalRequired(result.pending, self)
        return result.output

    def cancel(self) -> None:
        """Stop this session's runs, from any thread. They raise `RunCancelledError`."""
        for task, identity in list(self._agent._running.items()):
            if identity == self._log.identity:
                task.get_loop().call_soon_threadsafe(task.cancel)

    async def aresume(self, output: Any = None, *, prompt: Prompt | None = None) -> Any:
        """Go on with the latest run. One that has answered returns its answer again.

        If the session has no run yet, `prompt` begins one, so a program can simply be run again.
        """
        question = None if prompt is None else self._question(prompt)
        asked_for, deps = self._last_asked
        return self._output(await self._take_turn(question, output or asked_for, deps, resume=True))

    def resume(self, output: Any = None, *, prompt: Prompt | None = None) -> Any:
        return run_sync(self.aresume(output, prompt=prompt))

    async def adelete(self) -> bool:
        """Erase the conversation, with its nested runs and its children's files.

        False if there was none.
        """
        folders = self._agent._services.get(child_files.ChildFolders, ())
        existed = await delete_session(self._log, folders)
        if (inbox := self._agent._inboxes.get(self._log.identity)) and not inbox.is_open:
            del self._agent._inboxes[self._log.identity]  # what its last run had not read
        return existed

    def delete(self) -> bool:
        return run_sync(self.adelete())

    async def apending(self) -> list[ApprovalRequest]:
        turn = (await self._log.refresh()).turn
        return turn.pending if turn else []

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
    ) -> None:
        """Answer one pending request. With `remember`, the answer holds for its `scopes`."""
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
