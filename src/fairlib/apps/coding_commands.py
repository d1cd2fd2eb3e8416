"""The slash commands for plan mode, the context window, and a chat's changes to files."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace

from fairlib.apps.chat_changes import ChatChanges
from fairlib.apps.chats import title_from
from fairlib.apps.mentions import workspace_of
from fairlib.apps.open_chat import OpenChat
from fairlib.apps.reply import Reply
from fairlib.apps.view import usage_line
from fairlib.core.context import PLAN_MODE
from fairlib.core.errors import FairlibError, InputError
from fairlib.core.sync import call_off_loop
from fairlib.modules.files import ToolsModule
from fairlib.modules.project import ProjectModule

_DIFF_LINES = 3_000
# The key in the metadata of the message that /accept sends.
_ACCEPTS = "accepts_plan"
_REWIND = re.compile(r"([0-9]{1,9})(?: +(keep|chat))?")


async def plan(conversation: OpenChat, words: str) -> Reply:
    """Let the agent read and not write, until /accept or /plan off. A task may follow."""
    await conversation.require_idle()
    if words.lower() == "off":
        await conversation.session.aset_plan_mode(False)
        return Reply("Plan mode is off.")
    await conversation.session.aset_plan_mode(True)
    if words and words.lower() != "on":
        return await conversation.message(words)
    return Reply("Plan mode is on: the agent can only read. /accept carries out its plan.")


async def accept(conversation: OpenChat, words: str) -> Reply:
    """Leave plan mode, and tell the agent to carry out its plan. More words may follow."""
    await conversation.require_idle()
    agent, session = conversation.agent, conversation.session
    if not await session.ain_plan_mode():
        raise InputError("Plan mode is not on. Start it with /plan.")
    replies = [message for message in await session.ahistory() if message.role == "assistant"]
    if not (replies and replies[-1].metadata.get(PLAN_MODE)):
        raise InputError("There is no plan yet. Say what you want, or leave with /plan off.")
    accepted = agent.config.prompt("plan_accepted", agent.model.describe_config().model_name)
    reply = await conversation.message(f"{accepted} {words}".strip())
    assert reply.message is not None
    reply.message.metadata[_ACCEPTS] = True
    await session.aset_plan_mode(False)
    return reply


async def compact(conversation: OpenChat, words: str) -> Reply:
    """Summarise the conversation, to free the context window. Say what to keep, if you like."""
    if conversation.shared:  # it is no run, so it would pass the limits of each user
        raise InputError("Others use this agent too, so it summarises only when it needs to.")
    await conversation.require_idle()
    session = conversation.session
    before, _ = await session.acontext_use()
    summary = await session.acompact(words)
    after, _ = await session.acontext_use()
    sizes = f"about {after:,} tokens, from {before:,}"
    return Reply(f"{summary}\n\nThe model goes on from this summary. The context is {sizes}.")


async def cost(conversation: OpenChat, words: str) -> Reply:
    """Show the tokens and the cost of this chat."""
    chat = await conversation.chat()
    lines = [f"This chat: {usage_line(chat.usage)}"]
    if cached := chat.usage.cache_read_tokens:
        lines.append(f"Read from the provider's cache: {cached:,} tokens")
    lines += [f"Since your last message: {usage_line(run.usage)}" for run in chat.runs[-1:]]
    return Reply("\n".join([*lines, _window_line(*await conversation.session.acontext_use())]))


async def context(conversation: OpenChat, words: str) -> Reply:
    """Show how full the context window is, and which AGENTS.md files the model gets."""
    used, window = await conversation.session.acontext_use()
    lines = [_window_line(used, window), *await instruction_lines(conversation, window)]
    return Reply("\n".join(lines))


def _window_line(used: int, window: int | None) -> str:
    share = f" of {window:,} ({used / window:.0%})" if window else ". The window is not known."
    return f"Context: about {used:,} tokens{share}"


async def window_use(conversation: OpenChat) -> str:
    """A few words for a status line. They are empty if the model cannot be asked."""
    with contextlib.suppress(FairlibError):
        used, window = await conversation.session.acontext_use()
        return f"context {used / window:.0%}" if window else f"context {used:,} tokens"
    return ""


async def instruction_lines(conversation: OpenChat, window: int | None = None) -> list[str]:
    module = conversation.module(ProjectModule)
    files = await module.afiles(conversation.session, window) if module else []
    return [f"Instructions: {f.path}" + (f" ({f.problem})" if f.problem else "") for f in files]


async def _changes(conversation: OpenChat) -> ChatChanges:
    workspace = workspace_of(conversation.agent, conversation.session.user)
    return ChatChanges(await conversation.chat(), workspace)


async def diff(conversation: OpenChat, words: str) -> Reply:
    """Show what this chat has changed in files, or with `last` what its last message did."""
    if words not in ("", "last"):
        raise InputError("Write /diff, or /diff last.")
    conversation.required(ToolsModule, "tools")
    changes = await _changes(conversation)
    run = next(reversed(changes.chat.runs), None) if words else None
    lines = (await call_off_loop(changes.diff, await changes.since(run))).splitlines()
    if not lines:
        return Reply(f"{'The last message' if words else 'This chat'} has changed no files.")
    if (more := len(lines) - _DIFF_LINES) > 0:
        lines[_DIFF_LINES:] = [f"[{more:,} more lines. `fair changes` prints them all.]"]
    return Reply("\n".join(lines), is_diff=True)


async def undo(conversation: OpenChat, words: str) -> Reply:
    """Take back this chat's latest change to files, or with `all` every one."""
    if words not in ("", "all"):
        raise InputError("Write /undo, or /undo all.")
    conversation.required(ToolsModule, "tools")
    changes = await _changes(conversation)
    undone = await call_off_loop(changes.undo, await changes.since(), None if words else 1)
    return Reply(f"Undo: {undone}")


async def rewind(conversation: OpenChat, words: str) -> Reply:
    """List your messages, or take the files and the chat back to before message N."""
    await conversation.require_idle()
    changes = await _changes(conversation)
    runs = dict(enumerate((run for run in changes.chat.runs if run.run_id), 1))
    if not runs:
        raise InputError("There is no message to go back to.")
    if not words:
        choices = [(f"{n}. {title_from(run.asked)}", f"/rewind {n}") for n, run in runs.items()]
        labels = (label for label, _ in choices)
        lines = ["Go back to before which message?", *labels, "Type /rewind and its number."]
        return Reply("\n".join(lines), choices=choices)
    if not (found := _REWIND.fullmatch(words.lower())) or (number := int(found[1])) not in runs:
        raise InputError(f"Write /rewind N, where N is from 1 to {len(runs)}. /rewind lists them.")
    only_chat = f"/rewind {number} chat takes back only the conversation."
    try:
        later = [] if found[2] == "chat" else await changes.since(runs[number])
    except InputError as error:
        raise InputError(f"{error} {only_chat}") from None
    if not found[2] and (stuck := await call_off_loop(changes.conflicts, later)).conflicts:
        raise InputError(
            f"Nothing was taken back, because of these files:\n{replace(stuck, changed=[])}\n"
            f"/rewind {number} keep leaves them as they are, and takes back the rest.\n{only_chat}"
        )
    # Files go first. After a crash between the two steps, the same command finishes the job.
    undone = await call_off_loop(changes.undo, later)
    conversation.open((await changes.fork_before(runs[number])).id)
    files = undone if undone.changed or undone.conflicts else "No file was changed."
    said, question = f"Back to before message {number}.\n{files}", runs[number].question
    if question and question.metadata.get(_ACCEPTS):
        await conversation.session.aset_plan_mode(True)
        return Reply(f"{said}\nPlan mode is on again.")
    return Reply(said, draft=runs[number].asked)


COMMANDS = (plan, accept, compact, cost, context, diff, undo, rewind)
