import contextlib
import itertools
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import openai
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from fairlib import (
    Agent,
    Config,
    ConfigurationError,
    GeminiAdapter,
    RetrievalModule,
    SafetyModule,
    create_app,
)
from fairlib.apps.guard import tokens_for
from tests.apps import served
from tests.apps.test_cli import fair
from tests.servers import error

TOKENS = {"ana": "a" * 16, "bo": "b" * 16}
BY_KEYWORD = {"vector_store": {"backend": "markdown"}}


@contextlib.contextmanager
def server(tokens=None, agent=None, **limits):
    agent = agent or served.agent(
        store="store", config=Config(server=limits, rag_system=BY_KEYWORD)
    )
    agent.register_module(RetrievalModule())
    with (
        served.serving(create_app(agent, tokens)) as url,
        httpx2.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        client.post("/sessions", json={"id": "s"})
        yield client


def ask(client, text, session="s", reply="wait", **more):
    return client.post(f"/sessions/{session}/runs", json={"input": text, "reply": reply}, **more)


def events(lines):
    number = None
    for line in lines:
        if line.startswith("id: "):
            number = int(line[4:])
        elif line.startswith("data: "):
            yield number, json.loads(line[6:])


def as_user(letter):
    return {"headers": {"authorization": f"Bearer {letter * 16}"}}


def test_v1_sessions_do_not_cross_and_a_second_turn_gets_a_conflict():
    with server() as client, ThreadPoolExecutor() as pool:
        client.post("/sessions", json={"id": "t"})
        answers = pool.map(
            lambda pair: ask(client, *pair).json()["output"], [("Ana", "s"), ("Bo", "t")]
        )
        assert list(answers) == ["You said: Ana", "You said: Bo"]
        run = ask(client, "wait", reply="background").json()
        assert (
            ask(client, "too soon").status_code == client.delete("/sessions/s").status_code == 409
        )
        assert client.post("/sessions/s/messages", json={"input": "psst"}).status_code == 204
        served.gate.set()
        *_, (_, end) = events(client.get(f"/runs/{run['id']}/events").iter_lines())
        assert end["output"] == "Heard: psst"
        assert client.post("/sessions/s/messages", json={"input": "late"}).status_code == 409
        assert client.delete("/sessions/s").status_code == 204
        assert (
            client.get(f"/runs/{run['id']}").status_code
            == client.get("/sessions/s").status_code
            == 404
        )


def test_v2_a_dropped_reader_gets_the_rest_once_and_stopping_is_a_call():
    with server() as client:
        with client.stream(
            "POST", "/sessions/s/runs", json={"input": "wait", "reply": "stream"}
        ) as reply:
            first = list(itertools.islice(events(reply.iter_lines()), 4))
        served.gate.set()
        path = f"/runs/{reply.headers['x-run-id']}/events"
        rest = list(events(client.get(path, headers={"last-event-id": "4"}).iter_lines()))
        assert [number for number, _ in first + rest] == list(range(1, len(rest) + 5))
        assert (
            "".join(data.get("text", "") for _, data in rest)
            == rest[-1][1]["output"]
            == "Done: opened"
        )
        assert client.get(path, headers={"last-event-id": str(rest[-1][0])}).status_code == 204
        assert len(client.get("/sessions/s").json()["messages"]) == 4
        served.gate.clear()
        run = ask(client, "wait", reply="background").json()
        assert client.post(f"/runs/{run['id']}/cancel").json()["status"] == "cancelled"


def test_v3_foreign_hosts_and_origins_and_a_keyless_address_are_refused():
    with server() as client:
        for headers in ({"host": "evil.test"}, {"origin": "http://evil.test"}, {"origin": "null"}):
            refused = client.get("/sessions", headers=headers)
            assert (
                refused.status_code == 403 and "access-control-allow-origin" not in refused.headers
            )
        with pytest.raises(InvalidStatus):
            connect(
                f"ws://{client.base_url.netloc.decode()}/sessions/s/socket",
                origin="http://evil.test",
                proxy=None,
            )
    for command in (["serve"], ["web"], ["--mode", "api"]):
        assert "needs a token" in fair(*command, "--host", "0.0.0.0").stderr


def test_v4_no_key_reaches_a_client_or_the_store(provider):
    gemini = provider("gemini", error(400, "bad key TESTKEY9"))
    agent = Agent(GeminiAdapter("TESTKEY9", base_url=gemini.host + "/v1beta"), store="store")
    with server(agent=agent) as client:
        shown = ask(client, "hi", reply="stream").text + client.get("/sessions/s").text
    assert "bad key" in shown and "TESTKEY9" not in shown + "".join(gemini.paths)
    assert b"TESTKEY9" not in Path("store/store.db").read_bytes()
    with server() as client:
        assert "TESTKEY9" not in ask(client, "fail", reply="stream").text


def test_an_approval_survives_a_restart():
    with server() as client:
        (request,) = ask(client, "greeting").json()["pending"]
    assert "+Hello" in request["preview"] and not Path("hello.txt").exists()
    with server() as client:
        assert client.get("/sessions/s/approvals").json() == [request]
        path = f"/sessions/s/approvals/{request['call_id']}"
        assert client.post(path, json={"approve": "no"}).status_code == 422
        assert client.post(path, json={"approve": True}).json()["status"] == "answered"
        assert client.post(path, json={"approve": True}).status_code == 404
    assert Path("hello.txt").read_text() == "Hello\n"


def test_users_see_only_their_own_sessions_runs_and_uploads():
    with server(TOKENS) as client:
        assert [client.get(path).status_code for path in ("/health", "/sessions")] == [200, 401]
        client.post("/sessions", json={"id": "s"}, **as_user("a"))
        file = {"file": ("../../fees.txt", b"The fee is 40 euros.")}
        assert client.post("/uploads", files=file, **as_user("a")).json() == {"name": "fees.txt"}
        run = ask(client, "fee", **as_user("a")).json()
        assert [(s["marker"], "40 euros" in s["text"]) for s in run["sources"]] == [("[S1]", True)]
        assert (
            "40 euros" in client.get("/sessions/s", **as_user("a")).json()["messages"][2]["content"]
        )
        for path in ("/sessions/s", f"/runs/{run['id']}", f"/runs/{run['id']}/events"):
            assert client.get(path, **as_user("b")).status_code == 404
        assert client.get("/sessions", auth=("", "b" * 16)).json() == []
        client.post("/sessions", json={"id": "s"}, **as_user("b"))
        ask(client, "fee", **as_user("b"))
        assert (
            "No passage"
            in client.get("/sessions/s", **as_user("b")).json()["messages"][2]["content"]
        )
    assert [str(path) for path in Path().rglob("fees.txt")] == [
        ".fair/knowledge/uploads/user-ana/fees.txt"
    ]


def test_limits_and_malformed_requests():
    with server(
        max_body_bytes=100, max_upload_bytes=500, max_runs=1, requests_per_minute=12
    ) as client:
        assert ask(client, "x" * 200).status_code == 413
        assert (
            client.post(
                "/sessions",
                content=iter([b" " * 200]),
                headers={"content-type": "application/json"},
            ).status_code
            == 413
        )
        assert client.post("/uploads", files={"file": ("a.txt", b"x" * 600)}).status_code == 413
        assert "damaged" in client.post("/uploads", files={"file": ("a.pdf", b"x")}).text
        assert (
            "input:"
            in client.post("/sessions/s/runs", json={"input": 5}).json()["error"]["message"]
        )
        ask(client, "wait", reply="background")
        client.post("/sessions", json={"id": "t"})
        assert "max_runs" in (refused := ask(client, "hi", "t")).text and refused.status_code == 429
        assert "retry-after" in [client.get("/tools") for _ in range(12)][-1].headers


def test_half_a_character_is_no_server_error():
    with server() as client:
        as_json = {"headers": {"content-type": "application/json"}}
        sent = client.post("/sessions/s/runs", content=r'{"input": "a\ud800"}', **as_json)
        assert sent.status_code < 500 and client.get("/sessions/s").status_code == 200


def test_the_socket_runs_asks_and_reports_bad_commands():
    with (
        server() as client,
        connect(f"ws://{client.base_url.netloc.decode()}/sessions/s/socket", proxy=None) as socket,
    ):

        def until(kind, **command):
            socket.send(json.dumps(command))
            return next(data for data in map(json.loads, socket) if data["type"] == kind)

        assert "input" in until("error", type="run")["message"]
        (request,) = until("end", type="run", input="greeting")["pending"]
        assert (
            "denied"
            in until("end", type="decide", call_id=request["call_id"], approve=False)["output"]
        )
        until("ToolCallPreEvent", type="run", input="wait")
        assert until("end", type="cancel")["status"] == "cancelled"
        assert until("end", type="run", input="greeting")["status"] == "paused"
        assert until("end", type="cancel")["status"] == "cancelled"


def test_openais_client_talks_to_the_agent():
    turns = [
        {"role": role, "content": text}
        for role, text in [("user", "a"), ("assistant", "b"), ("user", "c")]
    ]
    with server() as client, openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="x") as theirs:
        create = theirs.chat.completions.create
        assert [model.id for model in theirs.models.list()] == ["fair"]
        assert create(model="fair", messages=turns).choices[0].message.content == "You said: a | c"
        chunks = list(
            create(
                model="fair", messages=turns, stream=True, stream_options={"include_usage": True}
            )
        )
        assert "".join(c.choices[0].delta.content or "" for c in chunks[:-1]) == "You said: a | c"
        assert chunks[-1].usage.total_tokens > 0
        write = [{"role": "user", "content": "greeting"}]
        assert "denied" in create(model="fair", messages=write).choices[0].message.content
        with pytest.raises(openai.BadRequestError, match="n is not supported"):
            create(model="fair", messages=turns, n=2)
        assert (
            "/sessions/{id}/runs" in client.get("/docs").text
            and "http" not in client.get("/docs").text[:400]
        )


def test_a_reader_that_never_reads_stalls_nobody():
    with server() as client:
        big = {"input": "word " * 30_000, "reply": "stream"}
        with client.stream("POST", "/sessions/s/runs", json=big) as reply:
            deadline = time.monotonic() + 60
            while client.get(f"/runs/{reply.headers['x-run-id']}").json()["status"] != "answered":
                assert time.monotonic() < deadline


def test_schemathesis_finds_no_server_error():
    with server() as client:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{client.base_url}/openapi.json",
        ]
        command += [
            "--checks",
            "not_a_server_error",
            "--max-examples",
            "8",
            "--seed",
            "1",
            "--phases",
            "coverage,fuzzing",
            "--request-timeout",  # the first upload imports the readers of documents
            "60",
        ]
        run = subprocess.run(
            command, capture_output=True, text=True, env={**os.environ, "NO_PROXY": "*"}
        )
    assert run.returncode == 0, run.stdout[-3000:]


@pytest.mark.parametrize(
    "tokens",
    [{"ana": ""}, {"ana": None}, {"a" * 16: "ana"}, {"": "a" * 16}, dict.fromkeys("ab", "a" * 16)],
)
def test_weak_shared_or_swapped_tokens_are_refused(tokens):
    with pytest.raises(ConfigurationError) as refused:
        create_app(served.agent(), tokens)
    assert "a" * 16 not in str(refused.value)


def test_tokens_from_the_environment(monkeypatch):
    monkeypatch.setenv("FAIR_TOKENS", f"ana:{'a' * 16}, bo:{'b' * 16}")
    assert tokens_for("localhost") == TOKENS
    monkeypatch.setenv("FAIR_TOKENS", f"ana:{'a' * 16},ana:{'b' * 16}")
    with pytest.raises(ConfigurationError, match=r"FAIR_TOKENS.*twice"):
        tokens_for("localhost")


def test_a_user_lists_and_deletes_only_their_own_uploads():
    with server(TOKENS) as client:
        ana, bo = as_user("a"), as_user("b")
        client.post("/uploads", files={"file": ("fees.txt", b"The fee is 40 euros.")}, **ana)
        assert client.get("/uploads", **ana).json() == [{"name": "fees.txt"}]
        assert client.get("/uploads", **bo).json() == []
        assert client.delete("/uploads/fees.txt", **bo).status_code == 404
        assert client.delete("/uploads/.index", **ana).status_code == 404
        assert client.delete("/uploads/fees.txt", **ana).status_code == 204
        assert client.get("/uploads", **ana).json() == []
    assert not any(b"40 euros" in p.read_bytes() for p in Path().rglob("*") if p.is_file())


@pytest.mark.parametrize(("role", "status"), [("user", 400), ("system", 400), ("assistant", 200)])
def test_the_earlier_messages_of_a_completion_are_checked(role, status):
    agent = served.agent(config=Config(rag_system=BY_KEYWORD))
    agent.register_module(SafetyModule(patterns=["zebra"]))
    messages = [{"role": role, "content": "a zebra"}, {"role": "user", "content": "go"}]
    with server(agent=agent) as client:
        assert (
            client.post("/v1/chat/completions", json={"messages": messages}).status_code == status
        )


def test_a_body_that_is_not_json_is_told_why():
    with server() as client:
        assert "Content-Type" in client.post("/sessions/s/runs", data={"input": "hi"}).text
        as_json = {"headers": {"content-type": "application/json"}}
        assert "character 14" in client.post("/sessions", content='{"input": "hi"', **as_json).text
