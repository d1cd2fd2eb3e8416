"""Shortens the history that a session goes on from. The record keeps all of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fairlib.core.errors import InputError
from fairlib.core.ids import new_run_id
from fairlib.core.interfaces.module import Module
from fairlib.core.message import Message
from fairlib.core.records import ModuleState
from fairlib.core.sync import maybe_await
from fairlib.core.tokens import prompt_size, room_in, token_size
from fairlib.memory.summaries import is_summary, summary_message, summary_of, with_summary
from fairlib.memory.trimming import pair_calls, trimmed
from fairlib.runtime.execution import Execution
from fairlib.runtime.spec import RunSpec
from fairlib.storage.session_log import SessionLog
from fairlib.storage.session_state import SessionState

_RECORDS_BETWEEN_SNAPSHOTS = 64
_WINDOWS_BEFORE_DROPPING = 1.5
# The module state with a summary that was made between runs. Only a run can put it in place.
_WAITING_SUMMARY = "waiting_summary"
_LONGEST_SUMMARY = 2_000
# In a reply's metadata: its step took several requests, so its usage is not one prompt's size.
SUMMED_USAGE = "summed_usage"


async def summarize(spec: RunSpec, log: SessionLog, focus: str, deps: Any) -> str:
    """Have the conversation so far replaced by a summary, from the model's next step on."""
    async with log.writing() as writer:
        run, messages = Execution(spec, writer, new_run_id(), deps=deps), log.state.messages
        count = len(messages)
        if run.is_paused:  # its calls must stay, to get their results
            count = max((i for i, m in enumerate(messages) if m.is_question), default=0)
        old = [m for m in _with_waiting_summary(log.state, count) if m.role != "system"]
        if not any(message.role == "assistant" for message in old):
            raise InputError("There is nothing to summarise yet.")
        with run.scope.entered():
            text = await summary_of(run.model, old, _LONGEST_SUMMARY, focus)
        if not text.strip():
            raise InputError("The model wrote no summary, so the conversation stays as it is.")
        replaced = [m for m in old if m.importance != "pinned" or is_summary(m)]
        if prompt_size([summary_message(text)]) >= prompt_size(replaced):
            raise InputError("The summary is no shorter, so the conversation stays as it is.")
        await run.record(ModuleState(_WAITING_SUMMARY, {"text": text, "replaces": count}))
        return text


def _with_waiting_summary(state: SessionState, end: int | None = None) -> list[Message]:
    if not (waiting := state.module_state.get(_WAITING_SUMMARY)):
        return state.messages[:end]
    count = waiting["replaces"]
    kept = [m for m in state.messages[:count] if m.role == "system" or m.importance == "pinned"]
    kept = [message for message in kept if not is_summary(message)]
    return with_summary(summary_message(waiting["text"]), [*kept, *state.messages[count:end]])


def _last_count(messages: list[Message]) -> tuple[int, int] | None:
    """The place of the last reply whose prompt the provider counted, and that count."""
    for at in reversed(range(len(messages))):
        usage = messages[at].usage
        if usage and usage.prompt_tokens and not messages[at].metadata.get(SUMMED_USAGE):
            return at, usage.prompt_tokens
    return None


def counted_size(state: SessionState) -> int | None:
    """The provider's last count, and an estimate of what came after it. None if there is none."""
    if state.module_state.get(_WAITING_SUMMARY) or not (last := _last_count(state.messages)):
        return None
    at, tokens = last
    return tokens + prompt_size(state.messages[at:])


def history_size(state: SessionState) -> int:
    """An estimate of the messages that the model would get now."""
    return prompt_size(_with_waiting_summary(state))


async def compact(run: Execution) -> None:
    """Let the modules shorten the history. A `SimpleAgent`'s memory does this for itself."""
    if run.state.module_state.get(_WAITING_SUMMARY):
        await _go_on_from(run, _with_waiting_summary(run.state))
    modules = [m for m in run.spec.modules if type(m).compact is not Module.compact]
    for module in modules:
        history = list(run.state.messages)
        shorter = await maybe_await(module.compact(history, await _room(run), run.context))
        if shorter is not None:
            await _go_on_from(run, shorter)
    due = (
        run.writer.log.since_snapshot >= _RECORDS_BETWEEN_SNAPSHOTS and run.run_state.steps % 4 == 0
    )
    if due and not modules and run.spec.history.is_log and (window := await run.window()):
        await _drop_what_no_request_can_hold(run, window)


async def _drop_what_no_request_can_hold(run: Execution, window: int) -> None:
    """So that neither a step nor a resume grows with the session."""

    def size(message: Message) -> int:
        return min(token_size(message), window // 2)  # a longer result is sent cut

    if sum(map(size, run.state.messages)) > _WINDOWS_BEFORE_DROPPING * window:
        kept = trimmed(run.state.messages, window, size)
        if sum(map(size, kept)) <= window:
            await _go_on_from(run, kept)


async def _go_on_from(run: Execution, messages: list[Message]) -> None:
    # The provider's counts were of the longer history.
    uncounted = [replace(m, usage=None) if m.usage else m for m in pair_calls(messages)]
    snapshot = run.state.snapshot(uncounted, in_run=True)
    snapshot.module_state.pop(_WAITING_SUMMARY, None)
    await run.record(snapshot)


async def _room(run: Execution) -> int | None:
    spec, history = run.spec, run.state.messages
    if not (window := await run.window()):
        return None
    tools = spec.tools.get_all_tools() if spec.tools else {}
    specs = [tools[name].tool_spec for name in run.tool_names()]
    system = Message("system", await run.instructions())
    room = room_in(window, spec.options.get("max_tokens"), [system], specs)
    if last := _last_count(history):
        at, tokens = last
        room -= max(0, tokens - prompt_size([system, *history[:at]], specs))
    return max(room, 0)
