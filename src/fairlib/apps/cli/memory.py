"""`fair memory` and `fair skills`."""

from __future__ import annotations

import json
import warnings
from dataclasses import asdict
from pathlib import Path

from fairlib.apps.remembered import Remembered, nothing_for
from fairlib.apps.terminal import note, say
from fairlib.core.config import current_settings
from fairlib.core.errors import InputError
from fairlib.memory.facts import FactStore
from fairlib.memory.lessons import LessonStore
from fairlib.memory.skills import SkillLibrary
from fairlib.workspace.proposals import SkillProposals


def show(query: str | None, folder: Path | None, user: str | None, as_json: bool) -> None:
    kept = Remembered(FactStore(folder), LessonStore(folder), user)
    if as_json:
        kinds = kept.entries(query)
        print(json.dumps({kind: list(map(asdict, found)) for kind, found in kinds.items()}))
    elif lines := kept.lines(query):
        say("\n".join(lines))
    else:
        note(nothing_for(query))


def forget(ids: list[str], everything: bool, folder: Path | None, user: str | None) -> None:
    if bool(ids) == everything:
        raise InputError("Give ids from `fair memory`, or --all.")
    kept = Remembered(FactStore(folder), LessonStore(folder), user)
    note(f"Deleted {kept.facts.forget_all(user) if everything else kept.forget(ids)}.")


def skills(folder: Path | None, memory: Path | None, user: str | None) -> bool:
    """Whether every skill could be read."""
    path = (folder or Path(current_settings().rag_system.paths.skills_dir)).expanduser()
    if missing := not (folder or path.exists()):  # proposals may be for skills elsewhere
        note(f"There is no folder {path} here: name one to list its skills.")
    with warnings.catch_warnings(action="ignore"):
        library = SkillLibrary([] if missing else [path])
    for skill in library.skills.values():
        tags = "".join(f" #{tag}" for tag in skill.tags)
        say(f"/{skill.command}  {skill.description}{tags}{' (always on)' if skill.always else ''}")
    for file, reason in library.problems.items():
        note(f"Left out {file}: {reason}")
    for proposal in SkillProposals(LessonStore(memory)).pending(user):
        say(f"\nProposal {proposal.id}: use --approve or --reject.\n{proposal.diff}")
    return not library.problems


def decide(
    approve: str | None, reject: str | None, undo: str | None, memory: Path | None, user: str | None
) -> bool:
    given = [id for id in (approve, reject, undo) if id]
    if len(given) > 1:
        raise InputError("Give one of --approve, --reject and --undo.")
    proposals = SkillProposals(LessonStore(memory))
    if undo:
        say(str(undone := proposals.undo(undo, user)))
        return not undone.conflicts
    proposals.decide(given[0], approve=bool(approve), user=user)
    note(f"Done. `fair skills --undo {approve}` takes it back." if approve else "Rejected.")
    return True
