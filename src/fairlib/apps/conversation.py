"""`fair ask` and `fair chat`."""

from __future__ import annotations

import contextlib
import json
import os
import select
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.agents.question import question_from
from fairlib.agents.session import Session
from fairlib.agents.setup import Approver
from fairlib.apps import knowing
from fairlib.apps.loading import load_agent
from fairlib.apps.prompting import approve, ask_user, refuse
from fairlib.apps.sessions import named_store, open_store
from fairlib.apps.terminal import Progress, note
from fairlib.core.config import Config, current_settings
from fairlib.core.errors import FairlibError, InputError
from fairlib.core.events import AgentEvent
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.module import Module
from fairlib.core.message import DoneReason, Message
from fairlib.core.types import Result
from fairlib.plugins.compression import CompressionModule
from fairlib.plugins.files import ToolsModule
from fairlib.plugins.mcp import MCPModule
from fairlib.plugins.memory import MemoryModule
from fairlib.plugins.retrieval import RetrievalModule
from fairlib.plugins.safety import SafetyModule
from fairlib.plugins.sandbox import JobModule, SandboxModule
from fairlib.plugins.skills import SkillModule
from fairlib.storage.memory import InMemoryStore
from fairlib.toolkit.calculator import SafeCalculatorTool

# A caller that gives a question may leave stdin open and never write to it.
_PIPE_WAIT_SECONDS = 3


@dataclass(frozen=True)
class Choice:
    """What the command line says about the agent."""

    model: str | AbstractChatModel | None
    base_url: str | None
    project: Path | None = None
    auto_approve: bool = False
    docs: Path | None = None
    index: Path | None = None
    remember: bool = False
    skills: Path | None = None
    target: str | None = None
    session_id: str | None = None
    store: str | None = None
    # Nobody is there to ask, so a call that needs approval pauses its run.
    unattended: bool = False

    def agent(self, *, stream: bool = False) -> Agent:
        if self.store and not self.session_id:
            raise InputError("--store is for a session: give --session too.")
        agent = self._named(self.target) if self.target else self._built(stream)
        if self.session_id and (named_store(self.store) or isinstance(agent.store, InMemoryStore)):
            agent.store = open_store(self.store)
        return agent

    def _approver(self) -> Approver | None:
        return None if self.unattended else approve if _at_terminal() else refuse

    def _named(self, target: str) -> Agent:
        if self.model or self.base_url or self.project or self.auto_approve:
            raise InputError("--agent has its own model and project: leave those options out.")
        agent = load_agent(target)
        agent.approver = agent.approver or self._approver()
        for module in self._knowledge(agent.config):
            agent.register_module(module)
        return agent

    def _built(self, stream: bool) -> Agent:
        config = Config(streaming={"enabled": True}) if stream else current_settings()
        if self.auto_approve and not self.project:
            raise InputError("--auto-approve is for a project: give --project too.")
        modules: list[Module] = [MCPModule()] if config.mcp.servers else []
        if self.project:
            theirs = self.project / "fair.yaml"
            if theirs.exists() and not (config.source and theirs.samefile(config.source)):
                note(f"{theirs} is not used: settings come from the working folder.")
            files = ToolsModule(self.project, auto_approve=self.auto_approve)
            modules += [files, SandboxModule(), JobModule()]
        modules += [*self._knowledge(config), CompressionModule()]
        if config.security.model_fields_set:
            modules.insert(0, SafetyModule())
        return Agent(
            self.model,
            base_url=self.base_url,
            tools=[] if self.project or self.docs else [SafeCalculatorTool()],
            modules=modules,
            approver=self._approver(),
            asker=ask_user if _at_terminal() and self.project else None,
            config=config,
        )

    def _knowledge(self, config: Config) -> Iterator[Module]:
        if self.index and not self.docs:
            raise InputError("--index is for documents: give --docs too.")
        if self.docs:
            yield RetrievalModule(knowing.documents_in(self.docs, config, self.index))
        if self.skills:
            yield SkillModule(self.skills)
        if self.remember:
            yield MemoryModule()


def _at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def ask(words: list[str], choice: Choice, as_json: bool, verbose: bool) -> None:
    limits = current_settings().limits
    wait = "-" in words[-1:] or not words
    typed = " ".join(words[:-1] if wait else words)
    text = "\n\n".join(part for part in (_piped(wait, limits.max_input_chars), typed) if part)
    question = Message("user", text, metadata={"typed": typed} if typed and typed != text else {})
    question_from(question, (), limits)  # before a model is looked for or loaded
    with choice.agent(stream=sys.stdout.isatty()) as agent:
        progress = Progress(verbose=verbose, live=sys.stdout.isatty() and not as_json)
        result = _turn(agent, agent.session(choice.session_id), question, progress)
        if as_json:
            cited = knowing.sources_as_json(progress.citations) if progress.citations else {}
            print(json.dumps({**_as_json(result), **cited}), flush=True)
        else:
            _show(result, progress)


def _show(result: Result[Any], progress: Progress) -> None:
    progress.answer(str(result.output))
    if progress.citations:
        knowing.show_sources(progress.citations)


def chat(first: str, choice: Choice, verbose: bool) -> bool:
    """Whether every turn was answered."""
    interactive, all_answered = sys.stdin.isatty(), True
    if interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - gives input() editing and history
    with choice.agent(stream=sys.stdout.isatty()) as agent:
        session = agent.session(choice.session_id)
        if interactive:
            note("Ctrl-C stops an answer. /clear starts afresh, and /exit or Ctrl-D leaves.")
        if first:
            note(f"> {first}")
        while (line := first or _next_line(interactive)) not in (None, "/exit", "/quit"):
            first = ""
            if line == "/clear":
                session = agent.session()
            elif line:
                all_answered &= _chat_turn(agent, session, line, verbose, interactive)
    return all_answered or interactive


def _chat_turn(agent: Agent, session: Session, line: str, verbose: bool, interactive: bool) -> bool:
    progress = Progress(verbose=verbose, live=sys.stdout.isatty())
    try:
        _show(_turn(agent, session, line, progress), progress)
    except FairlibError as error:
        note(f"Error: {error}")
        return False
    except KeyboardInterrupt:
        if not interactive:
            raise
        note("Stopped.")
    return True


def _next_line(interactive: bool) -> str | None:
    try:
        return input("> " if interactive else "").strip()
    except EOFError:
        return None
    except UnicodeDecodeError:
        raise InputError("The input is not UTF-8 text: convert it first.") from None


def _turn(agent: Agent, session: Session, text: str | Message, progress: Progress) -> Result[Any]:
    subscription = agent.events.subscribe(AgentEvent, progress.show)
    try:
        result = session.run_result(text)
    finally:
        agent.events.unsubscribe(subscription)
        progress.end_line()
    if result.usage.done_reason is DoneReason.LENGTH:
        note("The answer was cut off at the model's limit of tokens.")
    return result


def _piped(wait: bool, limit: int) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not wait and os.name == "posix":
        with contextlib.suppress(OSError, ValueError):
            if not select.select([sys.stdin], [], [], _PIPE_WAIT_SECONDS)[0]:
                note(
                    "Nothing has come on stdin, so the question goes alone. To wait, end it with -."
                )
                return ""
    try:
        return (
            sys.stdin.buffer.read(4 * limit + 4).decode("utf-8-sig").replace("\r\n", "\n").strip()
        )
    except UnicodeDecodeError:
        raise InputError("The piped input is not UTF-8 text: convert it first.") from None


def _as_json(result: Result[Any]) -> dict[str, Any]:
    results = {m.tool_call_id: m.content for m in result.messages if m.role == "tool"}
    calls = [
        {"name": call.tool_name, "arguments": call.tool_input, "result": results.get(call.call_id)}
        for message in result.messages
        for call in message.tool_calls or ()
    ]
    usage = asdict(result.usage)
    return {"output": result.output, "tool_calls": calls, "steps": result.steps, "usage": usage}
