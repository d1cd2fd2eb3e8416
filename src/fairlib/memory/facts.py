"""What each user has said about themselves, with what it replaced."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from fairlib.core.errors import InputError
from fairlib.core.types import Document
from fairlib.memory.shelves import Place, Shelves, listed
from fairlib.retrieval.keywords import stems
from fairlib.retrieval.support import NEGATION, overlap
from fairlib.security.masking import Masker

Clock = Callable[[], datetime]
MAX_FACT_CHARS = 2_000
_ENDED = re.compile(r"\b(?:no longer|any ?more|stopped|quit|gave up|used to)\b", re.I)
_FILLER = re.compile(
    r"\b(?:the user|user|now|still|again|really|actually|don|doesn|do|does)\b", re.I
)
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_RELATIVE_DAY = re.compile(
    r"\b(?<!day after )(?<!day before )(yesterday|today|tonight|tomorrow)\b(?!['’])"
    r"|\b(\d{1,3}) (day|week)s? ago\b",
    re.I,
)


@dataclass(frozen=True)
class Fact:
    """`said` is the time in ISO form. `history` holds what it replaced, each after its date."""

    id: str
    text: str
    said: str = ""
    topic: str = ""
    tags: Sequence[str] = ()
    history: Sequence[str] = ()
    consolidated: bool = False

    @classmethod
    def read(cls, key: str, entry: Document) -> Fact:
        about = {name.lower(): value for name, value in entry.metadata.items()}
        history = about.get("history")
        return cls(
            key,
            entry.page_content.strip(),
            str(about.get("said") or ""),
            str(about.get("topic") or ""),
            tuple(listed(about.get("tags"))),
            tuple(listed([history] if isinstance(history, str) else history)),
            about.get("consolidated") is True,
        )

    def __str__(self) -> str:
        return f"{self.said[:10]}: {self.text}" if self.said else self.text


def with_dates(text: str, now: datetime) -> str:
    """ "Yesterday" as a date, so that it still reads right next month."""

    def dated(found: re.Match[str]) -> str:
        word, count, unit = (part and part.lower() for part in found.groups())
        days = _DAYS_FROM_TODAY[word] if word else -int(count) * (7 if unit == "week" else 1)
        day = now + timedelta(days=days)
        return f"on {day.day} {day:%B %Y}"

    return _RELATIVE_DAY.sub(dated, text)


def denies(text: str) -> bool:
    return bool(NEGATION.search(text) or _ENDED.search(text))


def gist(text: str) -> frozenset[str]:
    """Its words, whether it affirms or denies them."""
    return frozenset(stems(_FILLER.sub(" ", NEGATION.sub(" ", _ENDED.sub(" ", text)))))


def _same_words(text: str) -> list[str]:
    return re.findall(r"\w+|[+#]", _FILLER.sub(" ", text.casefold().replace("'m", " am")))


class FactStore:
    """`place` is a folder, for Markdown files, or a store such as `FaissVectorStore`."""

    def __init__(self, place: Place = None, *, clock: Clock | None = None) -> None:
        self.shelves = Shelves(place)
        self.now: Clock = clock or (lambda: datetime.now().astimezone())

    def facts(self, user: str | None = None) -> list[Fact]:
        """Oldest first."""
        return _read(self.shelves.of(user, "facts").all())

    def notes(self, user: str | None = None) -> list[Fact]:
        """The user's words from which no facts have been taken yet."""
        return _read(self.shelves.of(user, "notes").all())

    def search(self, query: str, user: str | None = None, top_k: int = 5) -> list[Fact]:
        found = self.shelves.of(user, "facts").search(query, top_k)
        return [Fact.read(key, entry) for key, entry in found.items()]

    def add_note(self, text: str, user: str | None) -> None:
        now = self.now()
        text = with_dates(Masker().in_text(text), now)
        self.shelves.of(user, "notes").put(secrets.token_hex(6), text, said=now.isoformat())

    def remember(
        self, text: str, user: str | None = None, *, topic: str = "", tags: Iterable[str] = ()
    ) -> Fact:
        """A repeat changes nothing. A fact replaces its opposite, and any other of its `topic`."""
        if not 0 < len(text.strip()) <= MAX_FACT_CHARS:
            raise InputError(f"A fact must have from 1 to {MAX_FACT_CHARS:,} characters.")
        now, labels = self.now(), listed(tags if isinstance(tags, str) else list(tags))
        text = with_dates(Masker().in_text(text.strip()), now)
        return self.put(Fact("", text, now.isoformat(), topic, labels), user)

    def put(self, new: Fact, user: str | None, replacing: Sequence[str] = ()) -> Fact:
        shelf = self.shelves.of(user, "facts")
        with shelf.changing():
            known = self.facts(user)
            words = _same_words(new.text)
            if not replacing and (same := [f for f in known if _same_words(f.text) == words]):
                made = replace(same[0], tags=tuple(listed([*same[0].tags, *new.tags])))
                return made if made == same[0] else self.save(made, user)
            older = [fact for fact in known if fact.id in replacing or _is_replaced(fact, new)]
            # Words that waited for their extraction may be older than what is known.
            *earlier, latest = sorted([*older, new], key=lambda fact: fact.said)
            made = replace(
                latest,
                id=older[0].id if older else secrets.token_hex(4),
                topic=latest.topic or next((fact.topic for fact in earlier if fact.topic), ""),
                tags=tuple(listed([tag for fact in (*earlier, latest) for tag in fact.tags])),
                history=tuple(
                    listed([*latest.history, *(h for f in earlier for h in (*f.history, str(f)))])
                ),
            )
            self.save(made, user)  # in place of the old one, so that one of them is always there
            shelf.delete(*(fact.id for fact in older[1:]))
            return made

    def save(self, fact: Fact, user: str | None) -> Fact:
        about = {name: value for name, value in vars(fact).items() if name not in ("id", "text")}
        self.shelves.of(user, "facts").put(fact.id, fact.text, **about)
        return fact

    def forget(self, id: str, user: str | None = None) -> bool:
        """Delete a fact with its history, and any note that would bring it back."""
        facts, notes = self.shelves.of(user, "facts"), self.shelves.of(user, "notes")
        with facts.changing():
            for fact in (fact for fact in self.facts(user) if fact.id == id):
                notes.delete(*(n.id for n in self.notes(user) if overlap(fact.text, n.text) > 0.5))
            return bool(facts.delete(id) + notes.delete(id))

    def forget_all(self, user: str | None = None) -> int:
        """Delete the user's facts, notes and lessons. Gives their number."""
        with self.shelves.of(user, "facts").changing():
            shelves = [self.shelves.of(user, kind) for kind in ("notes", "facts", "lessons")]
            return sum(shelf.delete(*shelf.all()) for shelf in shelves)


def _read(entries: dict[str, Document]) -> list[Fact]:
    return sorted((Fact.read(key, entry) for key, entry in entries.items()), key=lambda f: f.said)


def _is_replaced(old: Fact, new: Fact) -> bool:
    if new.topic and old.topic.casefold() == new.topic.casefold():
        return True
    return denies(old.text) != denies(new.text) and gist(old.text) == gist(new.text) != frozenset()
