import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fairlib import Agent, AgentEvent, tool, trust_settings
from fairlib.apps.terminal import Progress
from fairlib.testing import ScriptedModel, call
from tests.conftest import TINY_MODEL
from tests.pdfs import pdf_with
from tests.servers import calls, error, wire_call

FAIR = [sys.executable, "-m", "fairlib"]
SUM = calls(wire_call("safe_calculator", '{"expression": "2+2"}'))


def fair(*arguments, stdin=""):
    return subprocess.run(
        [*FAIR, *arguments], input=stdin, capture_output=True, text=True, timeout=600
    )


def on(server):
    return "--model", "vllm:m", "--base-url", server.url


def test_the_answer_is_on_stdout_and_progress_on_stderr(chat_server):
    run = fair("ask", "2+2?", "--verbose", *on(chat_server(SUM, "It is 4.")))
    assert (run.returncode, run.stdout) == (0, "It is 4.\n")
    assert (
        "-> safe_calculator" in run.stderr
        and "is 4" in run.stderr
        and "10 + 3 tokens" in run.stderr
    )


def test_json_and_piped_text(chat_server):
    server = chat_server(SUM, "4")
    report = json.loads(
        fair("ask", "Sum", "it", "--format", "json", *on(server), stdin="\ufeff2\r\n2").stdout
    )
    assert server.requests[0]["messages"][-1]["content"] == "2\n2\n\nSum it"
    assert (report["output"], report["steps"], report["usage"]["prompt_tokens"]) == ("4", 2, 20)
    assert report["tool_calls"][0]["result"] == "The result of '2+2' is 4"


def test_chat_remembers_survives_an_error_and_clears(chat_server):
    server = chat_server("a", error(400, "oops"), "b", "c")
    run = fair("chat", *on(server), stdin="one\n\ntwo\nthree\n/clear\nfour\n/exit\nfive\n")
    assert (run.returncode, run.stdout) == (1, "a\nb\nc\n") and "oops" in run.stderr
    assert [len(request["messages"]) for request in server.requests] == [1, 3, 3, 1]


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["hi", "--model", "openai:gpt-4o"], "", "set OPENAI_API_KEY"),
        (["hi", "--model", "ollama:qwen3"], "", "ollama serve"),
        (["hi", "--model", "nope:x"], "", "Unknown provider"),
        (["hi"], "llm: [", "broken YAML"),
        ([" "], "", "question is empty"),
        ([], "", "question is empty"),
    ],
)
def test_bad_input_gets_one_line(arguments, settings, words):
    Path("fair.yaml").write_text(settings)
    run = fair("ask", *arguments)
    assert (run.returncode, run.stdout) == (1, "")
    assert words in run.stderr and run.stderr.count("\n") == 1


def test_an_answer_prints_in_any_encoding(chat_server, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert fair("ask", "go", *on(chat_server("café"))).stdout == "caf\\xe9\n"


def test_v5_markup_and_escapes_stay_text(chat_server, capsys):
    text = "[/build/out] failed [bold] \x1b[2J"
    shown = "[/build/out] failed [bold] \\x1b[2J"
    assert fair("ask", "go", *on(chat_server(text))).stdout == f"{shown}\n"
    agent = Agent(ScriptedModel([call("build"), text]), tools=[tool(lambda: text, name="build")])
    agent.events.subscribe(AgentEvent, Progress(verbose=False, live=True).show)
    list(agent.stream("go"))
    printed = capsys.readouterr()
    assert printed.out == f"{shown}\n" and shown in printed.err


@pytest.mark.real_model
def test_ctrl_c_stops_the_embedded_model(tiny_gguf):
    endless = {"provider": "gguf", "model_name": TINY_MODEL, "max_tokens": 7000}
    endless["kwargs"] = {"threads": 1, "options": {"ignore_eos": True}}
    Path("fair.yaml").write_text(json.dumps({"models": {"endless": endless}}))
    trust_settings()
    reader, terminal = os.openpty()
    command = [*FAIR, "ask", "Tell a story.", "--model", "endless"]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=subprocess.PIPE,
        # A shell's background job ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        os.close(terminal)
        try:
            assert os.read(reader, 1)
            run.send_signal(signal.SIGINT)
            assert run.wait(60) == 130
        finally:
            run.kill()
        assert b"Traceback" not in run.stderr.read()
    os.close(reader)


@pytest.mark.real_model
def test_with_no_key_no_server_and_no_hub_the_default_that_is_here_answers(tiny_gguf, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", "empty")
    run = fair("ask", "What is the capital of France?")
    assert run.returncode == 0 and run.stdout.strip(), run.stderr
    assert run.stderr.count("Using gguf:HuggingFaceTB/SmolLM3-3B") == 1
    assert f"Taking gguf:{TINY_MODEL} in place of" in run.stderr
    listed = fair("models").stdout.splitlines()
    assert [TINY_MODEL in line for line in listed if line.endswith("here")] == [True]
    assert all("not run by" in line for line in listed if "Qwen" in line)
    assert f"gguf:{TINY_MODEL} answers" in fair("doctor", "--model", f"gguf:{TINY_MODEL}").stdout


def test_eval_scores_resumes_and_opens_a_failure(chat_server):
    Path("cases.yaml").write_text("- {input: 2+2, text: 4}\n- {id: hard, input: 3+3, text: 6}")
    Path("mine.py").write_text(
        "from fairlib import Agent\nagent = Agent('vllm:x', instructions='Mine.')"
    )
    server = chat_server("4", "seven", "4", "6")
    command = "eval", "cases.yaml", "--agent", "mine:agent", *on(server)
    first = fair(*command, "--fail-under", "50%")
    assert first.returncode == 0 and "| 1/2" in first.stdout and "[2/2]" in first.stderr
    assert server.requests[0]["messages"][0]["content"] == "Mine."
    again = fair(*command, "--format", "json", "--fail-under", "0.6")
    assert (again.returncode, json.loads(again.stdout)["models"][0]["accuracy"]) == (1, 0.5)
    assert len(server.requests) == 2
    assert "assistant: seven" in fair("eval", "cases.yaml", "--show", "hard").stdout
    assert fair(*command, "--fresh", "--fail-under", "100").returncode == 0


def test_eval_fails_when_no_case_could_run():
    Path("cases.yaml").write_text("- {input: hi, calls: []}")
    run = fair("eval", "cases.yaml", "--model", "ollama:qwen3")
    assert run.returncode == 1 and "ollama serve" in run.stderr


def test_ingest_search_and_ask_over_documents(chat_server):
    Path("fair.yaml").write_text("rag_system: {vector_store: {backend: markdown}}")
    assert "fair ingest" in fair("search", "fee").stderr
    Path("docs").mkdir()
    Path("docs/fees.pdf").write_bytes(pdf_with("The fee is 40 euros."))
    Path("docs/cut.docx").write_text("PK")
    run = fair("ingest", "docs")
    assert (
        run.returncode == 0 and "1 added" in run.stdout and "cut.docx: it is damaged" in run.stderr
    )
    assert fair("search", "fees").stdout == "1. docs/fees.pdf, page 1\n   The fee is 40 euros.\n"
    search = calls(wire_call("search_knowledge_base", '{"query": "fee"}'))
    run = fair("ask", "--docs", "docs", "Fee?", *on(chat_server(search, "The fee is 50 [S1][S4].")))
    assert run.stdout.endswith("Sources:\n[S1] docs/fees.pdf, page 1\n")
    assert "number 50" in run.stderr and "[S4] is not among" in run.stderr


def test_a_batch_keeps_its_answers_only_for_the_same_agent(chat_server):
    Path("p.txt").write_text("q")
    command = ("batch", "p.txt", *on(chat_server("old", "new")))
    assert "keep their answers" not in fair(*command).stderr
    again = fair(*command)
    assert '"old"' in again.stdout and "keep their answers" in again.stderr
    assert '"new"' in fair(*command, "--modules", "compression").stdout


def test_trust_shows_where_a_server_runs_and_what_it_may_do_unasked():
    server = "{name: n, command: notes, cwd: other, auto_approve: true, trust_hints: true}"
    Path("fair.yaml").write_text(f"mcp: {{servers: [{server}]}}")
    shown = fair("trust").stderr
    assert all(line in shown for line in ("cwd: other", "auto_approve: True", "trust_hints: True"))


def test_ask_waits_for_a_slow_pipe(chat_server):
    server, pipes = chat_server("ok"), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*FAIR, "ask", "Sum it", *on(server)], text=True, **pipes) as run:
        assert "Waiting" in run.stderr.readline()
        assert run.communicate("2 2", timeout=60)[0] == "ok\n"
    assert server.requests[0]["messages"][-1]["content"] == "2 2\n\nSum it"
