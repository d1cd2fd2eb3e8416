"""The server inside another app, with that app's users."""

import contextlib
import itertools
import json

import pytest
from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from fairlib import Agent, Config, ConfigurationError, Context, Identity, create_app, tool
from fairlib.core.sharing import project_sharing
from fairlib.testing import ScriptedModel, call
from tests.apps import served

SITE = "https://shop.example"


def whoami(ctx: Context) -> str:
    return f"{ctx.user} {ctx.deps} {project_sharing.get()}"


def reply(request):
    last = request.messages[-1]
    return last.content if last.role == "tool" else call(last.content)


def sign_in(request):
    if (user := request.headers.get("x-user")) == "banned":
        raise HTTPException(403, "Your account is closed.")
    limits = {"slow": {"requests_per_minute": 2}, "single": {"max_runs": 1}}.get(user, {})
    return user and Identity(user, [user], deps=f"plan-of-{user}", **limits)


def new_agent(**options):
    served.gate.clear()
    tools = [whoami, served.wait, tool(whoami, name="refund", approval=True)]
    return Agent(ScriptedModel(itertools.repeat(reply)), tools=tools, **options)


@contextlib.contextmanager
def shop(agent=None, **options):
    server = create_app(agent or new_agent(), **{"sign_in": sign_in, **options})
    app = FastAPI(lifespan=server.lifespan)
    app.add_middleware(CORSMiddleware, allow_origins=[SITE], allow_methods=["*"])
    app.mount("/agent", server)

    @app.post("/own")
    async def own(request: Request, body: dict):
        return server.ag_ui(request, Identity("cy", deps="gold"))

    @app.post("/chat")
    @app.get("/chat/{id}/stream")
    async def chat(request: Request):
        return server.ai_sdk(request, Identity("cy", deps="gold"), version=7)

    with TestClient(app, base_url="https://api.example", headers={"x-user": "ana"}) as client:
        yield client


def ask(client, text, user="ana", session="s", **more):
    client.post("/agent/sessions", json={"id": session}, headers=(who := {"x-user": user}))
    return client.post(f"/agent/sessions/{session}/runs", json={"input": text, **more}, headers=who)


def test_the_sign_in_gives_the_user_and_deps_to_every_kind_of_run():
    with shop() as client:
        assert ask(client, "whoami").json()["output"] == "ana plan-of-ana read_only"
        (request,) = ask(client, "refund").json()["pending"]
        approval = f"/agent/sessions/s/approvals/{request['call_id']}"
        assert "plan-of-ana" in client.post(approval, json={"approve": True}).json()["output"]
        body = {"messages": [{"role": "user", "content": "whoami"}]}
        assert "plan-of-ana" in client.post("/agent/v1/chat/completions", json=body).text
        with client.websocket_connect("/agent/sessions/s/socket") as socket:
            socket.send_json({"type": "run", "input": "whoami"})
            while (event := socket.receive_json())["type"] != "end":
                pass
        assert "plan-of-ana" in event["output"]


def test_strangers_and_other_users_get_nothing():
    with shop() as client:
        run = ask(client, "refund").json()
        for user, status in [("", 401), ("banned", 403), ("bo", 404)]:
            for path in (f"runs/{run['id']}", f"runs/{run['id']}/events", "sessions/s"):
                assert client.get(f"/agent/{path}", headers={"x-user": user}).status_code == status
        assert client.get("/agent/ai-sdk/v7/s/stream", headers={"x-user": "bo"}).status_code == 204
        for probe in ("health", "ready"):
            assert client.get(f"/agent/{probe}", headers={"x-user": ""}).status_code == 200


def test_only_the_named_origins_may_call_it():
    with shop(origins=[SITE]) as client:
        allowed = client.get("/agent/sessions", headers={"origin": SITE})
        assert allowed.headers.get_list("access-control-allow-origin") == [SITE]
        assert client.get("/agent/sessions", headers={"origin": f"{SITE}.org"}).status_code == 403
    with TestClient(create_app(new_agent(), sign_in=sign_in, origins=[SITE])) as client:
        asking = {"origin": SITE, "access-control-request-method": "POST"}
        assert client.options("/ag-ui", headers=asking).status_code == 200
    with pytest.raises(ConfigurationError):
        create_app(new_agent(), origins=["*"])


def test_a_route_of_ones_own_answers_with_the_same_limits():
    asked = {"id": "1", "role": "user", "content": "whoami"}
    agent = new_agent(config=Config(server={"max_body_bytes": 500}))
    with shop(agent, sign_in=None) as client:
        body = {"threadId": "t", "runId": "r", "messages": [asked]}
        assert "cy gold read_only" in client.post("/own", json=body).text
        assert client.post("/own", json={**body, "state": "x" * 500}).status_code == 413
        assert client.post("/own", json={}).status_code == 422
        asked["parts"] = [{"type": "text", "text": "whoami"}]
        assert "cy gold" in client.post("/chat", json={"id": "u", "messages": [asked]}).text
        assert "cy gold" in client.get("/chat/u/stream").text
        assert client.get("/agent/sessions").status_code == 403


def test_each_user_has_their_own_limits():
    with shop() as client:
        slow = [client.get("/agent/tools", headers={"x-user": "slow"}) for _ in range(3)]
        assert [response.status_code for response in slow] == [200, 200, 429]
        first = ask(client, "wait", "single", "a", reply="background").json()
        assert ask(client, "whoami", "single", "b").status_code == 429
        assert ask(client, "whoami").status_code == 200
        served.gate.set()
        client.get(f"/agent/runs/{first['id']}/events", headers={"x-user": "single"})
        assert ask(client, "whoami", "single", "b").status_code == 200


def test_it_is_not_ready_without_its_lifespan():
    (app := FastAPI()).mount("/agent", create_app(new_agent(), sign_in=sign_in))
    with TestClient(app) as client:
        response = client.get("/agent/ready")
    assert response.status_code == 503 and "server.lifespan" in response.text


def test_metrics_count_and_hold_no_text_of_users():
    with shop() as client:
        ask(client, "whoami", session="PRIVATE")
        ask(client, "PRIVATE", session="PRIVATE")
        client.request("PRIVATE", "/agent/PRIVATE")
        assert client.get("/agent/metrics").status_code == 403
        text = client.get("/agent/metrics", headers={"x-user": "operator"}).text
    assert "PRIVATE" not in text and '"ana"' not in text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    values = {(s.name, *s.labels.values()): s.value for s in samples}
    assert values["fair_runs_total", "answered"] == 2
    assert values["fair_http_requests_total", "POST", "/sessions/{id}/runs", "200"] == 2
    assert values["fair_tool_calls_total", "failed", "other"] == 1
    assert values["fair_model_tokens_total", "prompt"] > 0 == values["fair_open_streams",]


def test_a_client_tool_takes_one_result():
    tools = [{"name": "pick", "description": "A calendar.", "parameters": {"type": "object"}}]
    with shop() as client:
        (request,) = ask(client, "pick", client_tools=tools).json()["pending"]
        path = f"/agent/sessions/s/%s/{request['call_id']}"
        assert client.post(path % "approvals", json={"approve": True}).status_code == 409
        given = {"result": {"day": 4}}
        assert (
            client.post(path % "results", json=given, headers={"x-user": "bo"}).status_code == 404
        )
        assert json.loads(client.post(path % "results", json=given).json()["output"]) == {"day": 4}
        assert client.post(path % "results", json=given).status_code == 404
        (request,) = ask(client, "refund").json()["pending"]
        path = f"/agent/sessions/s/results/{request['call_id']}"
        assert client.post(path, json=given).status_code == 409
