"""The support demo, as two replicas on PostgreSQL, through the real AG-UI client."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import httpx2
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from benchmarks import services
from tests.apps.browser import browser, said
from tests.apps.served import serving
from tests.servers import OWN_PORTS, chunk, sse, wire_call

DEMO = Path(__file__).parents[2] / "demos/support.py"
PAYOUT = {"name": "choose_payout", "description": "Card or voucher.", "parameters": {}}
STEPS = [
    ("transfer_to_refunds", {}),
    ("list_orders", {}),
    ("choose_payout", {}),
    ("refund", {"order": 7, "euros": 90, "payout": "voucher"}),
]


def model(stall):
    """It makes the calls in turn. While `stall` is set, an answer stops in its middle."""
    app = FastAPI()

    @app.post("/v1/chat/completions")
    async def complete(body: dict):
        done = sum(message["role"] == "tool" for message in body["messages"])
        assert ("You handle refunds" in body["messages"][0]["content"]) == (done > 0)

        async def pieces():
            if done < len(STEPS):
                made = wire_call(STEPS[done][0], json.dumps(STEPS[done][1]), f"c{done}")
                yield sse(chunk("tool_calls", tool_calls=[{**made, "index": 0}])).body
            elif stall.is_set():
                stall.clear()
                yield sse(chunk(content="Half an answer, "), done=False).body
                await asyncio.sleep(600)
            else:
                yield sse(chunk("stop", content=body["messages"][-1]["content"])).body

        return StreamingResponse(pieces(), media_type="text/event-stream")

    return app


@contextlib.contextmanager
def replica(store, model_url):
    OWN_PORTS.add(port := services.free_port())
    settings = {"SUPPORT_STORE": store, "SUPPORT_SECRET": "s", "OPENAI_BASE_URL": f"{model_url}/v1"}
    variables = {**os.environ, **settings, "FAIR_LLM_DEMO_MODEL": "openai:scripted"}
    command, url = [sys.executable, DEMO, str(port)], f"http://127.0.0.1:{port}/support"
    with (
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process,
        httpx2.Client(base_url=url, trust_env=False, timeout=60) as http,
    ):
        try:
            yield SimpleNamespace(url=url, http=http, process=process)
        finally:
            process.kill()


def headers_once_ready(server):
    tokens = dict(server.process.stdout.readline().strip().split(": ") for _ in range(3))
    while server.process.poll() is None:
        with contextlib.suppress(httpx2.ConnectError):
            assert server.http.get("/ready").status_code == 200
            return {user: {"authorization": f"Bearer {token}"} for user, token in tokens.items()}
        time.sleep(0.05)
    raise AssertionError("the replica did not start")


def test_a_refund_outlives_the_replica_that_began_it(postgres):
    assert len(DEMO.read_text().splitlines()) < 200
    (stall := threading.Event()).set()
    with (
        serving(model(stall)) as model_url,
        replica(postgres, model_url) as first,
        replica(postgres, model_url) as second,
        browser() as js,
    ):
        who = headers_once_ready(first)
        headers_once_ready(second)
        js("globalThis.page = agUi(url, 't', ana)", url=f"{second.url}/ag-ui", ana=who["ana"])
        page = js("return page.ask('My lamp came broken.', {tools})", tools=[PAYOUT])
        assert {"source": "triage", "target": "refunds"} in [e.get("value") for e in page["events"]]
        (choice,) = page["events"][-1]["outcome"]["pendingToolCallIds"]
        js(
            """page.agent.url = url;
            page.agent.addMessage({id: 'r', role: 'tool', toolCallId: choice, content: 'voucher'});
            page.going = page.run({tools});
            await until(() => page.events.some(event => event.name == 'approval'))""",
            url=f"{first.url}/ag-ui",
            choice=choice,
            tools=[PAYOUT],
        )

        (waiting,) = second.http.get("/approvals", headers=who["sam"]).json()
        call_id, arguments = waiting["request"]["call_id"], waiting["request"]["arguments"]
        own = first.http.post(
            f"/sessions/t/approvals/{call_id}", json={"approve": True}, headers=who["ana"]
        )
        assert own.status_code == 403
        ruling = {"user": "ana", "session_id": "t", "approve": True}
        ruling["arguments"] = {**arguments, "euros": 40}
        assert first.http.post(f"/approvals/{call_id}", json=ruling, headers=who["sam"]).is_success

        js("await until(() => page.screens.at(-1).includes('Half an answer'))")
        first.process.send_signal(signal.SIGKILL)
        assert js("return page.going", may_warn=True)["error"]
        page = js("page.agent.url = url; return page.run()", url=f"{second.url}/ag-ui")
        assert page["events"][-1]["outcome"] == {"type": "success"}
        assert [m[2] for m in said(page) if m[2:]] == [name for name, _ in STEPS]
        assert [m[0] for m in said(page)] == ["user", *["assistant", "tool"] * 4, "assistant"]
        assert said(page)[-1][1].endswith("Refunded 40 euros by voucher.")
        assert "Half" not in str(page["messages"])
        second.process.kill()
        paid = first.process.stdout.read() + second.process.stdout.read()
        assert paid == "PAID 40 euros to ana by voucher\n"
