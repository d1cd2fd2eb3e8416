"""What a chat has changed in the project's files, and rewinding both to an earlier message."""

from __future__ import annotations

from collections.abc import Sequence

from fairlib.agents.session import Session
from fairlib.apps.chats import Chat, cancel_paused, next_version_id, version_ids
from fairlib.apps.transcript import RunView
from fairlib.core.errors import InputError
from fairlib.core.sync import call_off_loop
from fairlib.workspace.journal import Changeset
from fairlib.workspace.nodes import Change, Changes, same
from fairlib.workspace.plan import diff_of
from fairlib.workspace.undoing import Undone, reverse
from fairlib.workspace.workspace import Workspace


class ChatChanges:
    """A chat's changesets, in all its versions. Without a `workspace`, there are none."""

    def __init__(self, chat: Chat, workspace: Workspace | None) -> None:
        self.chat, self._workspace = chat, workspace

    async def since(self, run: RunView | None = None) -> list[Changeset]:
        """Those from the start of a run on, or all of them. The oldest comes first."""
        chat, found = self.chat, list[Changeset]()
        if self._workspace:
            ids = {chat.id, *await version_ids(chat.agent.store, chat.user, chat.id)}
            for id in ids:
                found += await call_off_loop(self._workspace.changes, chat.user, id)
        after = run.change_before if run and found else 0
        if after is None:
            raise InputError("It is not known which changes to files came after that message.")
        return sorted((one for one in found if one.id > after), key=lambda one: one.id)

    def diff(self, changesets: Sequence[Changeset]) -> str:
        """One diff for each file, from before the first changeset to after the last."""
        net: Changes = {}
        for changeset in changesets:
            for path, change in changeset.changes.items():
                net[path] = Change(net.get(path, change).before, change.after)
        net = {path: net[path] for path in sorted(net) if not same(*net[path])}
        if not (net and self._workspace):
            return ""
        return diff_of(self._workspace.project, self._workspace.journal.contents(), net)

    def conflicts(self, changesets: Sequence[Changeset]) -> Undone:
        """What `undo` would do now. Nothing is changed."""
        if not self._workspace:
            return Undone()
        newest_first = ((one.id, one.changes) for one in reversed(changesets))
        return reverse(self._workspace.journal.draft(limited=False), newest_first)[0]

    def undo(self, changesets: Sequence[Changeset], last: int | None = None) -> Undone:
        if not (self._workspace and changesets):
            return Undone()
        return self._workspace.undo(last, self.chat.user, only={one.id for one in changesets})

    async def fork_before(self, run: RunView) -> Session:
        """Make the chat's next version, which ends before this run."""
        chat = self.chat
        fork = await chat.session_of(run).afork(run.run_id, next_version_id(chat.session.id))
        await cancel_paused(chat.session)
        return fork
