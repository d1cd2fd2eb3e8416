"""Two servers on one PostgreSQL are one service."""

import json
import signal
import time
from pathlib import Path

import pytest
from websockets.sync.client import connect

from tests.apps.two_servers import events, server, start, wait_until_up
from tests.servers import OWN_PORTS


@pytest.fixture
def servers(postgres):
    with server(postgres, OWN_PORTS.add) as first, server(postgres, OWN_PORTS.add) as second:
        wait_until_up(first)
        wait_until_up(second)
        yield first, second


def until_it_waits(stream, tool="wait"):
    seen = []
    for event in stream:
        seen.append(event)
        if (event["type"], event.get("tool_name")) == ("ToolCallPreEvent", tool):
            return seen
    raise AssertionError(seen)


def numbers(seen):
    return [event["number"] for event in seen]


def test_a_run_of_one_is_read_steered_decided_and_cancelled_on_the_other(servers):
    first, second = servers
    id = start(first, "wait refund wait", "s")
    seen = until_it_waits(stream := events(second, id))
    assert second.get("/sessions/s").json()["run_id"] == id
    assert second.post("/sessions/s/runs", json={"input": "pay"}).status_code == 409
    assert second.post("/sessions/s/messages", json={"input": "In euros."}).status_code == 204
    Path("gate0").touch()
    *_, end = seen = [*seen, *stream]
    assert (end["type"], end["status"], end["id"]) == ("end", "paused", id)
    assert numbers(events(first, id, 3)) == numbers(seen)[3:]
    answer = {"approve": True, "reply": "background"}
    approval = f"/sessions/s/approvals/{end['pending'][0]['call_id']}"
    assert second.post(approval, json=answer).json()["id"] == id
    seen += until_it_waits(stream := events(first, id, end["number"]))
    assert first.post(f"/runs/{id}/cancel").json()["status"] == "cancelled"
    seen += stream
    assert numbers(seen) == list(range(1, len(seen) + 1)) and seen[-1]["status"] == "cancelled"
    assert list(events(second, id, seen[-1]["number"])) == []
    Path("gate2").touch()
    state = first.post("/sessions/s/resume").json()
    assert (state["id"], state["output"]) == (id, "Done. In euros.")
    assert second.get(f"/runs/{id}").json() == state and Path("paid.txt").read_text() == "1\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=str)
def test_the_other_takes_over(servers, how):
    """A frozen server stands for a dead one on another machine: only its lease tells."""
    first, second = servers
    id = start(first, "pay wait pay", "s")
    seen = until_it_waits(stream := events(second, id))
    assert second.post("/sessions/s/messages", json={"input": "In euros."}).status_code == 204
    first.process.send_signal(how)
    stopped = time.monotonic()
    seen += until_it_waits(stream)
    assert time.monotonic() - stopped < 10
    first.process.send_signal(signal.SIGCONT)
    Path("gate1").touch()
    *_, end = seen = [*seen, *stream]
    assert (end["id"], end["status"], end["output"]) == (id, "answered", "Done. In euros.")
    assert numbers(seen) == sorted(set(numbers(seen)))
    assert {event["run_id"] for event in seen[:-1]} == {id}
    assert Path("paid.txt").read_text() == "0\n2\n"


def test_a_server_that_is_told_to_stop_finishes_its_write_and_hands_over(servers):
    first, second = servers
    writing, reading = start(first, "write wait pay", "a"), start(first, "clock wait", "b")
    seen = until_it_waits(stream := events(second, writing), "write")
    until_it_waits(own := events(first, reading))
    first.process.terminate()
    until_it_waits(own)  # it has moved, while that server still lives and serves this stream
    Path("gate0").touch()
    seen += until_it_waits(stream)
    Path("gate1").touch()
    *_, end = seen = [*seen, *stream]
    assert (end["status"], Path("paid.txt").read_text()) == ("answered", "0\n2\n")
    assert all(event.get("succeeded", True) for event in seen)
    assert "fair_takeovers_total 2.0" in second.get("/metrics").text


def test_runs_are_steered_cancelled_and_followed_before_their_takeover(servers):
    first, second = servers
    steered, cancelled = (start(first, "pay wait pay", name) for name in ("one", "two"))
    for run in (steered, cancelled):
        until_it_waits(events(second, run))
    first.process.kill()
    first.process.wait()
    assert second.post("/sessions/one/messages", json={"input": "Euros."}).status_code == 204
    address = f"ws://{second.base_url.netloc.decode()}/sessions/one/socket"
    with connect(address, proxy=None) as socket:
        assert second.post(f"/runs/{cancelled}/cancel").json()["status"] == "cancelled"
        Path("gate1").touch()
        while (last := json.loads(socket.recv(30)))["type"] != "end":
            pass
    assert last["output"] == "Done. Euros."
    assert second.get(f"/runs/{cancelled}").json()["status"] == "cancelled"
    assert Path("paid.txt").read_text().split() == ["0", "0", "2"]
