"""A saved answer or outcome is reused only for the same work."""

import contextlib
import functools
import importlib
import itertools
import json
import sys
from pathlib import Path

import pytest

import fairlib as f
from fairlib.storage.session_state import signature
from fairlib.testing import ScriptedModel, call
from tests.apps.test_cli import fair, on
from tests.servers import calls, error, wire_call

BY_KEYWORD = {"vector_store": {"backend": "markdown"}}


def model_that(action=None):
    """It makes the call, if any, and answers with all that it was sent."""

    def reply(request):
        if action and request.messages[-1].role == "user":
            return action
        return " ".join(message.content for message in request.messages)

    return ScriptedModel(itertools.repeat(reply))


def write(name, text):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def by_map(agent, interrupted=False, **options):
    with agent:
        agent.use_store(f.Agent(agent.model, store="store").store)
        results = agent.map(["a", "b"], id="x", concurrency=1, **options)
        with contextlib.closing(results):
            return dict(itertools.islice(results, 1 if interrupted else None))[0].output


def by_evaluate(agent, interrupted=False):
    def note(outcome, done, total):
        outputs.append(outcome.output)
        if interrupted:
            raise InterruptedError

    outputs, cases = [], [f.EvalCase(input=text, text=text) for text in "ab"]
    with agent, contextlib.suppress(InterruptedError):
        f.evaluate(cases, agent, results="results.jsonl", on_outcome=note)
    return outputs[0]


@pytest.fixture
def shop(monkeypatch):
    """Writes the user's files, and gives an agent with their tool, as a new process would."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def unload():
        for name in ("shop", "rates", "base"):
            sys.modules.pop(name, None)

    def load(files, value):
        for name, text in files.items():
            write(f"{name}.py", text.replace("VALUE", value))
        unload()
        importlib.invalidate_caches()
        price = f.tool(importlib.import_module("shop").price, name="price", effect="read_only")
        return f.Agent(model_that(call("price")), tools=[price])

    yield load
    unload()


CODE = {
    "body": {"shop": "def price(): return VALUE"},
    "helper": {"shop": "def rate(): return VALUE\ndef price(): return rate()"},
    "table": {"shop": "PRICES = {'desk': VALUE}\ndef price(): return PRICES['desk']"},
    "closure": {"shop": "def make(n): return lambda: n\nprice = make(VALUE)"},
    "attribute": {
        "shop": "class S:\n def __init__(s, n): s.n = n\n def price(s): return s.n\n"
        "price = S(VALUE).price"
    },
    "cached": {
        "shop": "from rates import rate\ndef price(): return rate()",
        "rates": "import functools\n@functools.cache\ndef rate(): return VALUE",
    },
    "late import": {
        "shop": "def price():\n import rates\n return rates.RATE",
        "rates": "from base import RATE",
        "base": "RATE = VALUE",
    },
}


@pytest.mark.parametrize("run", [by_map, by_evaluate])
@pytest.mark.parametrize("files", CODE.values(), ids=CODE)
def test_a_job_is_resumed_only_with_the_same_code(run, files, shop):
    assert "289" in run(shop(files, "289"), interrupted=True)
    same = shop(files, "289")
    assert "289" in run(same, interrupted=True)
    assert all(request.messages[0].content != "a" for request in same.model.requests)
    assert "955" in run(shop(files, "955"))


def with_documents(value):
    write("papers/fees.md", f"The fee is {value}.")
    model = model_that(call("search_knowledge_base", query="fee"))
    config = f.Config(rag_system=BY_KEYWORD)
    return f.Agent(model, modules=[f.RetrievalModule("papers")], config=config)


def with_skill(value):
    write("skills/fees/SKILL.md", "See fees.txt.")
    write("skills/fees/fees.txt", value)
    model = model_that(call("load_skill", name="fees", file="fees.txt"))
    return f.Agent(model, modules=[f.SkillModule("skills")])


def with_project(value):
    if not (path := Path("project/fee.txt")).exists() or path.read_text() != value:
        write(path, value)
    model = model_that(call("read_files", paths=["fee.txt"]))
    return f.Agent(model, modules=[f.ToolsModule("project")])


def with_worker(value):
    worker = f.Agent(model_that(), instructions=value)
    ask = f.WorkerAgentTool(worker, name="ask", description="Ask.", side_effect="read_only")
    return f.Agent(model_that(call("ask", subtask="Fee?")), tools=[ask])


def with_instructions(value):
    return f.Agent(model_that(), instructions=lambda ctx: value)


@pytest.mark.parametrize("run", [by_map, by_evaluate])
@pytest.mark.parametrize(
    "make", [with_documents, with_skill, with_project, with_worker, with_instructions]
)
def test_a_job_is_resumed_only_with_the_same_inputs(run, make):
    assert "289" in run(make("289"), interrupted=True)
    assert "289" in run(same := make("289"), interrupted=True)
    assert not any(m.content == "a" for request in same.model.requests for m in request.messages)
    assert "955" in run(make("955"))


@pytest.mark.parametrize("run", [by_map, by_evaluate])
@pytest.mark.parametrize(
    "change",
    [
        {"options": {"temperature": 0.5}},
        {"instructions": "Be brief."},
        {"modules": [f.CompressionModule(max_tokens=5000)]},
        {"config": lambda: f.Config(tool_dispatch={"max_observation_chars": 9})},
    ],
)
def test_a_finished_job_is_reused_until_a_setting_changes(run, change):
    def agent(**options):
        options = {name: v() if callable(v) else v for name, v in options.items()}
        return f.Agent(model_that(), **{"modules": [f.CompressionModule()], **options})

    agents = [agent(), agent(), agent(**change)]
    for one in agents:
        run(one)
    assert [len(one.model.requests) for one in agents] == [2, 0, 2]


@pytest.mark.parametrize("run", [by_map, by_evaluate])
def test_a_finished_job_reads_its_tools_data_again(run):
    price = f.tool(lambda: Path("fee").read_text(), name="price", effect="read_only")
    for value in ("289", "955"):
        write("fee", value)
        assert value in run(f.Agent(model_that(call("price")), tools=[price]))


def test_other_deps_are_other_work():
    for value in ("289", "955"):
        agent = f.Agent(model_that(), instructions=lambda ctx: ctx.deps["fee"])
        assert value in by_map(agent, interrupted=True, deps={"fee": value})


class Mailer:
    def __init__(self, footer=""):
        self.footer, self.count, self.sent = footer, 0, []

    def send(self):
        self.count += 1
        self.sent.append(self.footer)
        return "sent"


def test_a_batch_with_an_id_makes_its_writes_once():
    mailer = Mailer()
    agent = functools.partial(f.Agent, model_that(call("send")), tools=[mailer.send], store="store")
    by_map(agent(), interrupted=True)
    assert "sent" in by_map(agent()) and "sent" in by_map(agent()) and mailer.count == 2


def test_a_finished_batch_that_changed_does_not_write_again():
    old, new = Mailer(), Mailer("Regards")
    by_map(f.Agent(model_that(call("send")), tools=[old.send]))
    with f.Agent(model_that(call("send")), tools=[new.send], store="store") as agent:
        errors = [str(result.error) for _, result in agent.map(["a", "b"], id="x")]
    assert all("did not run again" in error for error in errors) and new.count == 0


def test_an_interrupted_batch_that_changed_neither_writes_again_nor_gives_the_old_answer():
    old, new = Mailer(), Mailer("Regards")
    by_map(f.Agent(model_that(call("send")), tools=[old.send]), interrupted=True)
    with f.Agent(model_that(call("send")), tools=[new.send], store="store") as agent:
        results = dict(agent.map(["a", "b"], id="x"))
    assert results[0].output is None and "did not run again" in str(results[0].error)
    assert "sent" in results[1].output and old.count + new.count == 2


def test_the_command_resumes_in_another_process_and_writes_again_only_if_told(chat_server):
    write("p.txt", "one\ntwo\n")
    write(
        "mine.py",
        "import os, fairlib\nLOG = {'file': 'sent.log'}\n"
        "def send():\n print('x', file=open(LOG['file'], 'a'))\n"
        "agent = fairlib.Agent('vllm:m', base_url=open('url').read(), tools=[send])",
    )
    send = calls(wire_call("send", "{}"))

    def run(*script, more=()):
        write("url", chat_server(*script).url)
        done = fair("batch", "p.txt", "--concurrency", "1", "--agent", "mine:agent", *more)
        outputs = [json.loads(line)["output"] for line in done.stdout.splitlines()]
        return outputs, Path("sent.log").read_text().count("x")

    assert run(send, "1", send, error(400, "down")) == (["1", None], 2)
    assert run("2") == (["1", "2"], 2)
    assert run(send, "3", "4") == (["1", "2"], 2)
    assert run(send, "3", "4", more=["--fresh"]) == (["3", "4"], 3)


def test_the_command_takes_fresh_and_ignore(chat_server):
    write("p.csv", "prompt,note\none,mine\n")
    command = ("batch", "p.csv", "--ignore", "note", *on(chat_server("old", "new")))
    assert '"old"' in fair(*command).stdout and '"new"' in fair(*command, "--fresh").stdout


def without_fingerprints(agent):
    """Store a batch as it was stored before answers had fingerprints: one plain session each."""
    with agent:
        agent.use_store(f.Agent(agent.model, store="store").store)
        for key, prompt in enumerate("ab"):
            agent.session(f"x/{key}/{signature(key, prompt, None)[:16]}").run(prompt)


def test_an_answer_without_a_fingerprint_is_kept_until_the_work_changes():
    without_fingerprints(f.Agent(ScriptedModel(["old a", "old b"])))
    assert by_map(f.Agent(ScriptedModel([]))) == "old a"
    assert by_map(f.Agent(ScriptedModel(["new a", "new b"]), instructions="Be brief.")) == "new a"


def test_writes_without_a_fingerprint_are_not_made_again():
    mailer = Mailer()
    agent = functools.partial(f.Agent, model_that(call("send")), tools=[mailer.send])
    without_fingerprints(agent())
    assert "sent" in by_map(agent()) and "sent" in by_map(agent()) and mailer.count == 2


@pytest.mark.parametrize("make", [with_documents, with_skill, with_project, with_instructions])
def test_an_answer_without_a_fingerprint_is_asked_again_if_it_read_something(make):
    without_fingerprints(make("289"))
    assert "955" in by_map(make("955"))


@pytest.mark.parametrize("shape", [list, lambda lines: {str(n): p for n, p in enumerate(lines, 1)}])
def test_an_item_that_has_only_moved_does_not_write_again(shape):
    mailer = Mailer()
    with f.Agent(model_that(call("send")), tools=[mailer.send], store="store") as agent:
        for lines, sent in [("AB", 2), ("CAB", 3), ("B", 3), ("BBAC", 4), ("BBAC", 4)]:
            results = sorted(agent.map(shape(lines), id="x"), key=lambda pair: pair[0])
            assert "".join(result.output[0] for _, result in results) == lines
            assert mailer.count == sent
        dict(agent.map({"order-7": "A"}, id="x"))
    assert mailer.count == 5
