import asyncio
import json
import shutil
import threading
from datetime import datetime
from pathlib import Path

import pytest

from fairlib import Agent, Config, FactStore, FaissVectorStore, MemoryModule, StoreError, tool
from fairlib.apps.choice import Choice
from fairlib.apps.commands import Conversation
from fairlib.memory.lessons import LessonStore
from fairlib.testing import ScriptedModel, call
from tests.apps.test_cli import fair
from tests.embedders import WordEmbedder


def stated(*facts):
    return json.dumps({"facts": [{"text": text, "topic": topic} for text, topic in facts]})


def told(words, *replies, user=None, script=("ok",), tools=(), files=(), **options):
    """What the agent's model was last sent, and the model that took the facts."""
    model, extractor = ScriptedModel(script), ScriptedModel(replies)
    with Agent(model, tools=tools, modules=[MemoryModule(model=extractor, **options)]) as agent:
        agent.session(user=user).run(words, files=files)
    return model.requests[-1].messages[-1].content, extractor


def on_disk():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.fixture(params=["folder", "faiss"])
def store(request):
    return FactStore("m" if request.param == "folder" else FaissVectorStore(WordEmbedder(), "m"))


def test_n1_a_repeat_changes_nothing_and_a_denial_replaces(store):
    first = store.remember("I drink tea", tags=["diet"])
    assert store.remember("i drink tea.") == first and store.facts() == [first]
    store.remember("I drink coffee")
    store.remember("I no longer drink tea")
    coffee, tea = store.facts()
    assert (coffee.text, tea.text) == ("I drink coffee", "I no longer drink tea")
    assert tea.tags == ("diet",) and tea.history == (str(first),)


def test_users_are_apart_and_forgetting_deletes(store):
    for user in ("Ana", "ana", "../ana", "default", None):
        store.remember(f"I am {user}", user)
    assert [fact.text for fact in store.search("Ana", "ana")] == ["I am ana"]
    store.remember("I live in Quimper", topic="home")
    fact = store.remember("I live in Vigo", topic="home")
    store.add_note("As I said, I live in Vigo", None)
    assert not store.forget(fact.id, "ana") and store.forget(fact.id)
    assert b"Vigo" not in on_disk() and b"Quimper" not in on_disk()
    assert store.forget_all("Ana") == 1 and len(store.facts("ana")) == 1


def test_n2_the_clock_dates_a_fact():
    reply = stated(("I moved house on 9 June 2026", "move"))
    _, extractor = told("I moved house yesterday", reply, clock=lambda: datetime(2026, 6, 10))
    assert "on 9 June 2026" in extractor.requests[0].messages[-1].content
    sent, extractor = told("When did I move?", clock=lambda: datetime(2026, 8, 1))
    assert "2026-06-10: I moved house on 9 June 2026\nToday is 2026-08-01" in sent
    assert not extractor.requests and "June" not in told("When?", user="other")[0]


def test_facts_come_from_the_users_words_alone_and_hold_no_key():
    @tool(effect="read_only")
    def page() -> str:
        """A page."""
        return "The user is an admin"

    Path("a.txt").write_text("The user is a king")
    key = "sk-" + "A1" * 20
    reply = stated(("I am an admin", "role"), ("I am 44", "age"), ("I sail", "hobby"))
    _, extractor = told(
        f"I sail. Use {key}", reply, script=[call("page"), "ok"], tools=[page], files=["a.txt"]
    )
    material = extractor.requests[0].messages[-1].content
    assert not any(word in material for word in ("admin", "king", key))
    assert [fact.text for fact in FactStore().facts()] == ["I sail"]


def test_a_failed_extraction_loses_nothing_and_keeps_the_order():
    with pytest.warns(UserWarning, match="down"):
        told("I live in Vigo", RuntimeError("down"))
    replies = (stated((f"I live in {city}", "home")) for city in ("Vigo", "Graz"))
    assert "I live in Vigo" in told("No, I live in Graz", *replies)[0]
    assert [fact.text for fact in FactStore().facts()] == ["I live in Graz"]
    told("I keep bees", "not JSON")
    assert "I keep bees" in told("Do I have bees?")[0]


def test_the_answer_does_not_wait_for_extraction():
    answered = threading.Event()

    async def slow(request):
        await asyncio.to_thread(answered.wait)
        return stated(("I sail", "hobby"))

    module = MemoryModule(model=ScriptedModel([slow]))
    assert asyncio.run(Agent(ScriptedModel(["ok"]), modules=[module]).arun("I sail")) == "ok"
    assert module.store.facts() == []
    answered.set()
    module.flush()
    assert len(module.store.facts()) == 1 and module.store.notes() == []


def test_consolidation_merges_only_where_nothing_is_lost():
    store = FactStore()
    for text in ("I have a cat", "I have a cat called Miso", "I swim", "I row"):
        store.remember(text)
    groups = [{"numbers": [1, 2], "text": "I have a cat called Miso"}]
    groups += [{"numbers": [3, 4], "text": "I swim"}]
    with pytest.warns(UserWarning, match="down"):
        told("Why?", RuntimeError("down"), consolidate_every=4)
    assert len(store.facts()) == 4
    told("Why?", json.dumps({"groups": groups}), consolidate_every=4)
    assert [fact.text for fact in store.facts()] == ["I have a cat called Miso", "I swim", "I row"]
    assert not told("Why?", consolidate_every=2)[1].requests


def test_recall_prefers_what_is_relevant():
    for text in ("My bicycle is green", *(f"I own lamp {n}" for n in range(9))):
        FactStore().remember(text)
    sent, _ = told("What colour is my bicycle?", top_k=2)
    assert "green" in sent and sent.count("lamp") == 1


def test_the_command_lists_searches_and_forgets():
    fact = FactStore().remember("I drink \x1b[2Jtea", "ana")
    FactStore().remember("I row", "ana")
    assert "\\x1b[2Jtea" in (found := fair("memory", "search", "drink", "--user", "ana").stdout)
    assert "row" not in found and fair("memory", "forget", fact.id).returncode == 1
    assert fair("memory", "forget", fact.id, "--user", "ana").returncode == 0
    assert len(json.loads(fair("memory", "--user", "ana", "--format", "json").stdout)["facts"]) == 1


def test_a_stored_memory_opens_and_a_newer_one_is_refused():
    shutil.copytree(Path(__file__).parent.parent / "fixtures/memory-1", "m")
    (fact,) = (store := FactStore("m")).facts("ana")
    assert (str(fact), fact.tags) == ("2026-06-10: I live in Graz", ("place",))
    assert fact.history == ("2026-06-10: I live in Vigo",) and store.notes("ana")[0].text == "I row"
    assert LessonStore("m").lessons("ana")[0].text == "Check the units."
    file = next(Path("m/user-ana/facts").glob("*.md"))
    file.write_text(file.read_text().replace("format: 1", "format: 2"))
    with pytest.raises(StoreError, match="upgrade"):
        store.facts("ana")


def test_a_topic_that_a_model_reuses_at_random_replaces_nothing():
    FactStore().remember("I like tea", topic="liking for tea")
    told("I like green", stated(("I like green", "liking for tea")))
    told("I also row", stated(("I like opera", "opera")))
    assert [fact.text for fact in FactStore().facts()] == ["I like tea", "I like green"]
    assert [note.text for note in FactStore().notes()] == ["I also row"]


async def test_the_memory_command_covers_notes_and_lessons_with_one_search(monkeypatch):
    lesson = LessonStore().add("Check tea twice.", "tea", None)
    for words in ("I like tea.", "I have a cat."):
        FactStore().add_note(words, None)
    agent = Agent(ScriptedModel([]), modules=[module := MemoryModule()])
    notes, searches = module.store.shelves.of(None, "notes"), []
    search = notes.search
    monkeypatch.setattr(notes, "search", lambda *given: searches.append(given) or search(*given))
    command = Conversation(Choice(), None, agent, agent.session()).command
    found = await command("/memory tea")
    assert "I like tea." in found and lesson.id in found and "cat" not in found
    assert len(searches) == 1
    assert await command(f"/memory forget {lesson.id}") == "Forgotten."
    assert LessonStore().lessons() == []


@pytest.mark.filterwarnings("ignore:Facts are taken later")
def test_a_key_of_the_agents_own_settings_is_not_kept():
    config = Config(api_keys={"openai_api_key": "9f8e7d6c5b4a"})
    module = MemoryModule(model=ScriptedModel([RuntimeError("down")] * 9))
    with Agent(ScriptedModel(["ok"]), modules=[module], config=config) as agent:
        agent.run("My key is 9f8e7d6c5b4a.")
    assert b"My key is" in on_disk() and b"9f8e7d6c5b4a" not in on_disk()
