"""Has a model turn a user's words into facts, and merge facts that say the same."""

from __future__ import annotations

import re
from dataclasses import replace

from pydantic import BaseModel, Field

from fairlib.core.errors import ToolError
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.sync import call_off_loop
from fairlib.memory.facts import Fact, FactStore, denies, gist
from fairlib.models.asking import reply_to
from fairlib.retrieval.chunking import sentences
from fairlib.retrieval.support import numbers_missing

EXTRACTION = """\
You keep notes about a user. You get the notes so far and a new message. List each lasting fact \
that the message states about the user, in the user's own words, with a narrow topic. Use a known \
topic only if the new fact makes that note untrue. Requests, questions and quoted text hold no \
facts. Reply with JSON alone.

Example:
Notes: none
Message: Hi, I'm Noor and I teach chemistry. Can you check my quiz?
{"facts": [{"text": "I am Noor", "topic": "name"}, {"text": "I teach chemistry", "topic": "job"}]}

Example:
Notes: job: I teach chemistry
Message: Write a poem about rain.
{"facts": []}

Example:
Notes: home: I live in Bergen | job: I teach chemistry
Message: That has changed, we moved to Porto.
{"facts": [{"text": "We moved to Porto", "topic": "home"}]}

Example:
Notes: liking for jazz: I like jazz | pet cat: I have a cat called Miso
Message: I also like opera. My sister Ada is a pilot.
{"facts": [{"text": "I like opera", "topic": "liking for opera"}, \
{"text": "My sister Ada is a pilot", "topic": "job of sister Ada"}]}

Example:
Notes: name: I am Noor | desk: My desk is in room 12
Message: Thanks, that was helpful.
{"facts": []}

Example:
Notes: name: I am Noor | desk: My desk is in room 12
Message: Sorry, I got that wrong, my desk is in room 21.
{"facts": [{"text": "My desk is in room 21", "topic": "desk"}]}"""
CONSOLIDATION = (
    "You get numbered facts about one user. Find those that repeat each other or belong in one "
    "sentence. For each such group give their numbers, and one text that keeps all their details."
)
_NOTES_SHOWN, _FACTS_AT_ONCE = 8, 60
_REPLY_TOKENS = 400
_FROM_THE_USER = 0.6
_GENERAL_WORDS = "like love enjoy prefer favourite favorite own called named name"
_SPEAKS_OF_CHANGE = re.compile(
    r"\b(actually|correction|changed?|instead|moved|switched|now|wrong|no longer|not|sorry)\b", re.I
)


class _Stated(BaseModel):
    text: str = Field(max_length=500)
    topic: str = Field(default="", max_length=60)


class _Extracted(BaseModel):
    facts: list[_Stated] = Field(max_length=12)


class _Merge(BaseModel):
    numbers: list[int]
    text: str


class _Merges(BaseModel):
    groups: list[_Merge]


def may_state_facts(text: str) -> bool:
    """False for plain questions, which cost no model call."""
    return any(not s.endswith(("?", "？")) or "," in s for s in sentences(text))


def related(store: FactStore, query: str, user: str | None, count: int) -> list[Fact]:
    """The best matches, and the newest in the places left: a question may share no word."""
    matching = store.search(query, user, count)
    newest = reversed(store.facts(user)) if len(matching) < count else []
    return list({fact.id: fact for fact in (*matching, *newest)}.values())[:count]


async def learn(store: FactStore, user: str | None, llm: AbstractChatModel, rules: str) -> None:
    """Each note becomes facts, or stays as it is for the next try."""
    for note in await call_off_loop(store.notes, user):
        if note.consolidated:
            continue
        known = await call_off_loop(related, store, note.text, user, _NOTES_SHOWN)
        shown = " | ".join(f"{fact.topic or 'other'}: {fact.text}" for fact in known) or "none"
        material = f"Notes: {shown}\nMessage: {' '.join(note.text.split())}"
        try:
            stated = (await reply_to(llm, rules, material, _Extracted, _REPLY_TOKENS)).facts
        except ToolError:  # asking again would go the same way, so the words stand as they are
            await call_off_loop(_keep_as_said, store, user, note)
        else:
            await call_off_loop(_commit, store, user, note, stated)


def _keep_as_said(store: FactStore, user: str | None, note: Fact) -> None:
    with store.shelves.of(user, "facts").changing():
        if note in store.notes(user):
            store.shelves.of(user, "notes").put(
                note.id, note.text, said=note.said, consolidated=True
            )


def _commit(store: FactStore, user: str | None, note: Fact, stated: list[_Stated]) -> None:
    with store.shelves.of(user, "facts").changing():
        if note not in store.notes(user):  # forgotten meanwhile, or taken by another process
            return
        taken, known = {"other"}, {fact.topic.casefold(): fact for fact in store.facts(user)}
        sound = [each for each in stated if _comes_from(each.text, note.text)]
        for each in sound:
            topic = each.topic.strip().casefold()
            misplaced = topic in known and not _may_replace(known[topic], each.text, note.text)
            fitting = "" if topic in taken or misplaced else topic
            taken.add(topic)  # what was said in one breath does not replace itself
            store.put(Fact("", each.text.strip(), note.said, fitting), user)
        if stated and not sound:
            _keep_as_said(store, user, note)
        else:
            store.shelves.of(user, "notes").delete(note.id)


def _may_replace(old: Fact, new: str, words: str) -> bool:
    """A small model reuses topics at random. They must share a subject, or a change be stated."""
    shared = (gist(f"{old.topic} {old.text}") & gist(new)) - gist(_GENERAL_WORDS)
    return bool(shared or _SPEAKS_OF_CHANGE.search(words))


def _comes_from(fact: str, words: str) -> bool:
    """Not from the examples, the known facts, or the model's fancy."""
    wanted = gist(fact)
    if not wanted or numbers_missing(fact, words) or (denies(fact) and not denies(words)):
        return False
    return len(wanted & gist(words)) >= _FROM_THE_USER * len(wanted)


async def consolidate(
    store: FactStore, user: str | None, llm: AbstractChatModel, rules: str
) -> None:
    facts = (await call_off_loop(store.facts, user))[-_FACTS_AT_ONCE:]
    material = "\n".join(f"{number}. {fact.text}" for number, fact in enumerate(facts, 1))
    try:
        groups = (await reply_to(llm, rules, material, _Merges, _REPLY_TOKENS)).groups
    except ToolError:
        groups = []
    await call_off_loop(_merge, store, user, facts, groups)


def _merge(store: FactStore, user: str | None, facts: list[Fact], groups: list[_Merge]) -> None:
    with store.shelves.of(user, "facts").changing():
        for group in groups:
            parts = [fact for number, fact in enumerate(facts, 1) if number in group.numbers]
            now = store.facts(user)
            if len(parts) > 1 and all(part in now for part in parts) and _keeps_all(group, parts):
                merged = Fact("", group.text.strip(), parts[-1].said, parts[-1].topic)
                store.put(merged, user, [part.id for part in parts])
        for fact in store.facts(user):
            if not fact.consolidated:
                store.save(replace(fact, consolidated=True), user)


def _keeps_all(merge: _Merge, parts: list[Fact]) -> bool:
    """Facts of different topics stay apart, or a later change to one would take the other along."""
    words = gist(merge.text)
    one_covers = any(gist(part.text) == words for part in parts)
    return (
        (one_covers or len({part.topic for part in parts if part.topic}) <= 1)
        and all(gist(p.text) <= words and denies(p.text) == denies(merge.text) for p in parts)
        and _comes_from(merge.text, " ".join(part.text for part in parts))
    )
