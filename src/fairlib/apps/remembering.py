"""`fair memory` and `fair skills`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from fairlib.apps.terminal import note, say
from fairlib.core.config import current_settings
from fairlib.core.errors import InputError
from fairlib.memory.facts import Fact, FactStore
from fairlib.memory.lessons import LessonStore
from fairlib.memory.skills import SkillLibrary
from fairlib.workspace.proposals import SkillProposals


def show(query: str | None, folder: Path | None, user: str | None, as_json: bool) -> None:
    store = FactStore(folder)
    facts = store.facts(user) if query is None else store.search(query, user, top_k=20)
    notes, lessons = store.notes(user), LessonStore(folder).lessons(user)
    if query is not None:
        notes = [n for n in notes if n.id in store.shelves.of(user, "notes").search(query, 20)]
        lessons = LessonStore(folder).similar(query, user, 20)
    if as_json:
        kinds = {"facts": facts, "notes": notes, "lessons": lessons}
        print(json.dumps({kind: list(map(asdict, found)) for kind, found in kinds.items()}))  # type: ignore[call-overload]
        return
    _list(facts, "")
    _list(notes, "(as said) ")
    for lesson in lessons:
        say(f"{lesson.id}  (lesson, {lesson.count}x) {lesson.text}")
    if not (facts or notes or lessons):
        note("Nothing is remembered." if query is None else "Nothing matches.")


def _list(facts: Sequence[Fact], kind: str) -> None:
    for fact in facts:
        say(f"{fact.id}  {kind}{fact}" + "".join(f" #{tag}" for tag in fact.tags))
        for earlier in fact.history:
            say(f"          before: {earlier}")


def forget(ids: list[str], everything: bool, folder: Path | None, user: str | None) -> None:
    if bool(ids) == everything:
        raise InputError("Give ids from `fair memory`, or --all.")
    facts, lessons = FactStore(folder), LessonStore(folder)
    known = {entry.id for entry in (*facts.facts(user), *facts.notes(user))}
    known |= {lesson.id for lesson in lessons.lessons(user)}
    if unknown := [id for id in ids if id not in known]:
        raise InputError(f"Nothing has the id {unknown[0]!r}: `fair memory` lists them.")
    for id in ids:
        facts.forget(id, user)
        lessons.forget(id, user)
    note(f"Deleted {facts.forget_all(user) if everything else len(set(ids))}.")


def skills(folder: Path | None, user: str | None) -> bool:
    """Whether every skill could be read."""
    with warnings.catch_warnings(action="ignore"):
        library = SkillLibrary([folder or current_settings().rag_system.paths.skills_dir])
    for skill in library.skills.values():
        tags = "".join(f" #{tag}" for tag in skill.tags)
        say(f"/{skill.command}  {skill.description}{tags}{' (always on)' if skill.always else ''}")
    for path, reason in library.problems.items():
        note(f"Left out {path}: {reason}")
    for proposal in SkillProposals(LessonStore()).pending(user):
        say(f"\nProposal {proposal.id}: use --approve or --reject.\n{proposal.diff}")
    return not library.problems


def decide(approve: str | None, reject: str | None, undo: str | None, user: str | None) -> bool:
    given = [id for id in (approve, reject, undo) if id]
    if len(given) > 1:
        raise InputError("Give one of --approve, --reject and --undo.")
    proposals = SkillProposals(LessonStore())
    if undo:
        say(str(undone := proposals.undo(undo, user)))
        return not undone.conflicts
    proposals.decide(given[0], approve=bool(approve), user=user)
    note(f"Done. `fair skills --undo {approve}` takes it back." if approve else "Rejected.")
    return True
