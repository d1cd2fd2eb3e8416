"""Has a model turn a user's words into facts, and merge facts that say the same."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from datetime import date, timedelta

from pydantic import BaseModel, Field

from fairlib.core.errors import ToolError
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.sync import call_off_loop
from fairlib.memory.facts import Fact, FactStore
from fairlib.memory.wording import is_repeat, positions, words
from fairlib.models.one_shot import reply_to
from fairlib.retrieval.chunking import Chunker, sentences
from fairlib.retrieval.keywords import stems
from fairlib.security.masking import Masker

EXTRACTION = """\
You keep notes about a user. You get the notes so far and a new message. List each lasting fact \
that the message states about the user, copied word for word, with a narrow topic. Only if the \
message makes a note untrue, copy that note into "replaces". If a word means a day near the date, \
give it in "when". Requests, questions and quoted text hold no facts. Reply with JSON alone.

Example:
Notes: none
Date: 2025-03-04
Message: Hi, I'm Noor and I teach chemistry. Can you check my quiz?
{"facts": [{"text": "I'm Noor", "topic": "name"}, {"text": "I teach chemistry", "topic": "job"}]}

Example:
Notes: I teach chemistry
Date: 2025-03-04
Message: Write a poem about rain.
{"facts": []}

Example:
Notes: I live in Bergen | I teach chemistry
Date: 2025-04-18
Message: We moved to Porto yesterday.
{"facts": [{"text": "We moved to Porto yesterday", "topic": "home", \
"replaces": "I live in Bergen", "when": {"words": "yesterday", "days_from_date": -1}}]}

Example:
Notes: I like jazz | I have a cat called Miso
Date: 2025-05-02
Message: I like opera. My sister Ada is a pilot.
{"facts": [{"text": "I like opera", "topic": "music"}, \
{"text": "My sister Ada is a pilot", "topic": "job of sister Ada"}]}

Example:
Notes: I'm Noor | My desk is in room 12
Date: 2025-05-09
Message: Thanks, that was helpful.
{"facts": []}

Example:
Notes: I'm Noor | My desk is in room 12
Date: 2025-05-09
Message: Sorry, I got that wrong, my desk is in room 21.
{"facts": [{"text": "My desk is in room 21", "topic": "desk", \
"replaces": "My desk is in room 12"}]}"""
CONSOLIDATION = (
    "You get numbered facts about one user. Find those that repeat each other. For each such "
    "group give their numbers, and copy the one that has all their details as the text."
)
_NOTES_SHOWN, _FACTS_AT_ONCE = 8, 60
_REPLY_TOKENS = 400
_NOTE_CHARS = 4_000
_QUESTION_MARKS, _COMMAS = ("?", "？", "؟"), frozenset(",，、،")


class _Day(BaseModel):
    words: str = Field(max_length=60)
    days_from_date: int


class _Stated(BaseModel):
    text: str = Field(max_length=500)
    topic: str = Field(default="", max_length=60)
    replaces: str | None = Field(default=None, max_length=500)
    when: _Day | None = None


class _Extracted(BaseModel):
    facts: list[_Stated] = Field(max_length=12)


class _Merge(BaseModel):
    numbers: list[int]
    text: str


class _Merges(BaseModel):
    groups: list[_Merge]


def may_state_facts(text: str) -> bool:
    """False for plain questions, which cost no model call."""
    return any(not s.endswith(_QUESTION_MARKS) or _COMMAS & set(s) for s in sentences(text))


def take_notes(store: FactStore, message: str, user: str | None) -> None:
    """A long message becomes several notes, so that each fits a small model's window."""
    text = Masker().in_text(message)  # first, since a key that is cut in two is not recognized
    for start, end in Chunker(_NOTE_CHARS).spans(text):
        if may_state_facts(part := text[start:end]):
            store.add_note(part, user)


def related(store: FactStore, query: str, user: str | None, count: int) -> list[Fact]:
    """The best matches, and the newest in the places left: a question may share no word."""
    matching = store.search(query, user, count)
    newest = sorted(store.facts(user), key=lambda fact: fact.last_said)[::-1]
    asked = stems(query, characters=True)
    # A model may have replaced a fact by mistake, so what was replaced is found too.
    by_history = [f for f in newest if asked & stems(" ".join(f.history), characters=True)]
    found = (*matching[:1], *by_history[:1], *matching, *by_history, *newest)
    return list({fact.id: fact for fact in found}.values())[:count]


async def learn(store: FactStore, user: str | None, llm: AbstractChatModel, rules: str) -> None:
    """Each note becomes facts, or stays as it is for the next try."""
    for note in await call_off_loop(store.notes, user):
        if note.consolidated:
            continue
        known = await call_off_loop(related, store, note.text, user, _NOTES_SHOWN)
        shown = " | ".join(fact.text for fact in known) or "none"
        material = f"Notes: {shown}\nDate: {note.said[:10]}\nMessage: {' '.join(note.text.split())}"
        try:
            stated = (await reply_to(llm, rules, material, _Extracted, _REPLY_TOKENS)).facts
        except ToolError:  # asking again would go the same way, so the words stand as they are
            await call_off_loop(_keep_as_said, store, user, note)
        else:
            await call_off_loop(_commit, store, user, note, stated)


def _keep_as_said(store: FactStore, user: str | None, note: Fact) -> None:
    with store.stores.of(user, "facts").changing():
        if note in store.notes(user):
            store.stores.of(user, "notes").put(
                note.id, note.text, said=note.said, consolidated=True
            )


def _commit(store: FactStore, user: str | None, note: Fact, stated: list[_Stated]) -> None:
    with store.stores.of(user, "facts").changing():
        if note not in store.notes(user):  # forgotten meanwhile, or taken by another process
            return
        said, covered, all_found = words(note.text), set[int](), True
        # What was said later, or in the same breath, is not replaced by this.
        earlier = [fact for fact in store.facts(user) if fact.last_said <= note.said]
        for each in stated:
            # A word that the user did not say may be a denial, or come from the examples.
            if not (found := positions(words(each.text), said)):
                all_found = False
                continue
            covered.update(found)
            named = [fact for fact in earlier if is_repeat(fact.text, each.replaces or "")]
            earlier = [fact for fact in earlier if fact not in named]
            new = Fact("", _dated(each, note), note.said, each.topic.strip())
            store.put(new, user, [fact.id for fact in named])
        if stated and not (all_found and _stating(note.text) <= covered):
            _keep_as_said(store, user, note)  # the words left over may be a fact, or change one
        else:
            store.stores.of(user, "notes").delete(note.id)


def _stating(text: str) -> set[int]:
    """The positions of the words that are in no plain question."""
    flags = [
        stating
        for sentence in sentences(text)
        for stating in [may_state_facts(sentence)] * len(words(sentence))
    ]
    return {at for at, stating in enumerate(flags) if stating}


def _dated(fact: _Stated, note: Fact) -> str:
    """Its text, with the date after a word such as "yesterday". The clock gives the date."""
    text, when = fact.text.strip(), fact.when
    if when and when.words.strip() and when.words in text:
        with contextlib.suppress(ValueError, OverflowError):
            day = date.fromisoformat(note.said[:10]) + timedelta(days=when.days_from_date)
            return text.replace(when.words, f"{when.words} [{day}]", 1)
    return text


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
    with store.stores.of(user, "facts").changing():
        for group in groups:
            parts = [fact for number, fact in enumerate(facts, 1) if number in group.numbers]
            now = store.facts(user)
            whole = next((part for part in parts if is_repeat(part.text, group.text)), None)
            if whole and all(part in now and _says_all_of(whole, part) for part in parts):
                again = replace(whole, said=max(part.last_said for part in parts))
                store.put(again, user, [part.id for part in parts])
        for fact in store.facts(user):
            if not fact.consolidated:
                store.save(replace(fact, consolidated=True), user)


def _says_all_of(whole: Fact, part: Fact) -> bool:
    """It begins with the other's very words. A word before or among them may be a denial."""
    start = words(part.text)
    return words(whole.text)[: len(start)] == start
