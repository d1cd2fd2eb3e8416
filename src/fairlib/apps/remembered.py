"""Lists and deletes what is remembered about a user."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fairlib.core.errors import InputError
from fairlib.memory.facts import Fact, FactStore
from fairlib.memory.lessons import LessonStore

_MOST_FOUND = 20


@dataclass(frozen=True)
class Remembered:
    """All that is kept about one user, for `fair memory` and `/memory` alike."""

    facts: FactStore
    lessons: LessonStore
    user: str | None

    def entries(self, query: str | None = None) -> dict[str, list[Any]]:
        facts, lessons, user = self.facts, self.lessons, self.user
        notes = facts.notes(user)
        if query is None:
            return {"facts": facts.facts(user), "notes": notes, "lessons": lessons.lessons(user)}
        matching = facts.stores.of(user, "notes").search(query, _MOST_FOUND)
        return {
            "facts": facts.search(query, user, _MOST_FOUND),
            "notes": [entry for entry in notes if entry.id in matching],
            "lessons": lessons.similar(query, user, _MOST_FOUND),
        }

    def lines(self, query: str | None) -> list[str]:
        found = self.entries(query)
        return [
            *_lines(found["facts"], ""),
            *_lines(found["notes"], "(as said) "),
            *(f"{one.id}  (lesson, {one.count}x) {one.text}" for one in found["lessons"]),
        ]

    def forget(self, ids: Sequence[str]) -> int:
        """All of them or none."""
        known = {entry.id for found in self.entries().values() for entry in found}
        if unknown := [id for id in ids if id not in known]:
            raise InputError(f"Nothing has the id {unknown[0]!r}. Ids begin the lines of the list.")
        for id in ids:
            self.facts.forget(id, self.user)
            self.lessons.forget(id, self.user)
        return len(set(ids))


def _lines(facts: Sequence[Fact], kind: str) -> Iterator[str]:
    for fact in facts:
        yield f"{fact.id}  {kind}{fact}" + "".join(f" #{tag}" for tag in fact.tags)
        yield from (f"          before: {earlier}" for earlier in fact.history)


def nothing_for(query: str | None) -> str:
    return "Nothing is remembered." if query is None else "Nothing matches."
