"""Many open streams on two replicas with PostgreSQL, and routes on a store that grows tenfold.

    python benchmarks/open_streams.py [--streams 2000] [--sessions 2000] [--gap 2]

Each stream is a run of its own, whose model writes the time every `gap` seconds. Half are read as
AG-UI from the replica that runs them, and half as the AI SDK's stream from the other replica.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import httpx2
import psutil
import sqlalchemy

from benchmarks import services
from fairlib import Agent, ApprovalRule, Config, Identity, Message, create_app, tool
from fairlib.core.listening import listen
from fairlib.testing import ScriptedModel, call

TICKS, REPEATS = 15, 30
OPENING_AT_ONCE = 20


class Clock(ScriptedModel):
    """Asked to `tick`, it waits for the file that says when all streams are open."""

    async def astream(self, messages, **options):
        word, *numbers = messages[-1].content.split()
        if word != "tick":
            yield Message("assistant", "Fine.", [call("refund")] if word == "refund" else None)
            return
        yield Message("assistant", "open ")
        while not Path("start").exists():
            await asyncio.sleep(3)
        offset, gap = map(float, numbers)
        start = float(Path("start").read_text()) + offset
        for number in range(TICKS):
            due = start + number * gap
            await asyncio.sleep(due - time.time())
            yield Message("assistant", f"{due} ")


def serve(store, port):
    refund = tool(lambda: "paid", name="refund", approval=ApprovalRule(["supervisor"]))
    config = Config(server={"max_runs": 100_000, "requests_per_minute": 10**6})
    agent = Agent(Clock([]), tools=[refund], store=store, config=config)

    async def sign_in(request):
        return Identity(request.headers["x-user"], ["supervisor", "operator"])

    asyncio.run(listen(create_app(agent, sign_in=sign_in), "127.0.0.1", port, "{}"))


@contextlib.contextmanager
def replica(store):
    port = services.free_port()
    command = [sys.executable, Path(__file__).resolve(), "--serve", store, str(port)]
    with subprocess.Popen(command) as process:
        try:
            while True:
                assert process.poll() is None, "a replica did not start"
                with contextlib.suppress(httpx2.ConnectError):
                    httpx2.get(f"http://127.0.0.1:{port}/ready", trust_env=False, timeout=60)
                    break
                time.sleep(0.1)
            yield port, psutil.Process(process.pid)
        finally:
            process.kill()


async def request(port, user, line, body=None):
    """Plain sockets, so that the readers take little of the servers' processor."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    data = json.dumps(body).encode() if body else b""
    head = f"{line} HTTP/1.1\r\nhost: x\r\nx-user: {user}\r\nconnection: close\r\n"
    head += f"content-type: application/json\r\ncontent-length: {len(data)}\r\n\r\n"
    writer.write(head.encode() + data)
    assert b" 200 " in (status := await reader.readline()), status
    return reader, writer


async def hold(number, count, gap, ports, opening, opened):
    """The delay of each tick, or None if the stream did not come whole."""
    here, there = ports if number % 2 else ports[::-1]
    user, offset = f"u{number}", gap * number / count
    asked = {"id": "1", "role": "user", "content": f"tick {offset} {gap}"}
    delays, has_ended = [], False
    async with opening:
        body = {"threadId": "t", "runId": "r", "messages": [asked]}
        reader, writer = await request(here, user, "POST /ag-ui", body)
        if number % 4 >= 2:
            writer.close()
            reader, writer = await request(there, user, "GET /ai-sdk/v7/t/stream")
        await reader.readuntil(b"open ")
        opened.append(number)
    async for line in reader:
        if line.startswith(b"data: {"):
            event = json.loads(line[6:])
            delays += [time.time() - float(due) for due in event.get("delta", "").split()]
            has_ended = event["type"] in ("RUN_FINISHED", "finish")
    writer.close()
    return delays if has_ended and len(delays) == TICKS else None


async def streams(count, gap, ports, processes):
    def megabytes():
        return [process.memory_info().rss / 1e6 for process in processes]

    opening, opened, idle, began = asyncio.Semaphore(OPENING_AT_ONCE), [], megabytes(), time.time()
    tasks = [asyncio.create_task(hold(n, count, gap, ports, opening, opened)) for n in range(count)]
    while len(opened) + sum(task.done() for task in tasks) < count:
        await asyncio.sleep(0.2)
    print(f"{len(opened):,} streams open after {time.time() - began:.0f} s")
    Path("next").write_text(str(time.time() + 5))
    Path("next").rename("start")
    peak, worked = megabytes(), [sum(process.cpu_times()[:2]) for process in processes]
    while not all(task.done() for task in tasks):
        await asyncio.sleep(0.5)
        peak = list(map(max, peak, megabytes()))
    found = await asyncio.gather(*tasks, return_exceptions=True)
    lost = [delays for delays in found if not isinstance(delays, list)]
    print(f"lost: {len(lost)} {lost[:1] or ''}")
    each = 1000 * (sum(peak) - sum(idle)) / count
    print(f"memory of a replica: {max(idle):.0f} MB idle, {max(peak):.0f} MB at most")
    print(f"memory of a stream with its run: {each:.0f} kB")
    worked = sum(sum(process.cpu_times()[:2]) for process in processes) - sum(worked)
    print(f"processor time of both: {worked:.0f} s for {count * TICKS:,} ticks and the runs' ends")
    for name, is_far in (("its own replica", False), ("the other replica", True)):
        whole = (d for n, d in enumerate(found) if isinstance(d, list) and (n % 4 >= 2) == is_far)
        cuts = statistics.quantiles([1000 * s for s in itertools.chain(*whole)], n=100)
        print(f"delay from {name}: {cuts[49]:.0f} ms at the median, {cuts[94]:.0f} ms at the 95th")
    return not lost


def grow(store, numbers):
    """Copies of the sessions `done` and `waiting`. A tenth belong to the user who is timed."""
    engine = sqlalchemy.create_engine(store.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        (tables := sqlalchemy.MetaData()).reflect(connection)
        for source, rest in (('"done"', "<> 0"), ('"waiting"', "= 0")):
            statement = f"""
                with source as (select * from fair_session where name = '{source}'),
                made as (
                    insert into fair_session (owner, name, epoch, expires, created)
                    select case when n / 20 % 10 = 0 then owner else '"o' || n || '"' end,
                        '"c' || n || '"', epoch, expires, created
                    from source, generate_series({numbers.start}, {numbers.stop - 1}) n
                    where n % 20 {rest} returning id)"""
            for table in (t for t in tables.tables.values() if "session" in t.c):
                names = [c.name for c in table.c if c.name not in ("session", "id", "number")]
                own = {"fair_run": "name", "fair_event": "run"}.get(table.name)
                values = [
                    "'\"r' || made.id || '\"'" if name == own else f't."{name}"' for name in names
                ]
                columns = ", ".join(f'"{name}"' for name in names)
                statement += f""", copy_{table.name} as (
                    insert into {table.name} (session, {columns})
                    select made.id, {", ".join(values)} from made, source, {table.name} t
                    where t.session = source.id)"""
            connection.execute(sqlalchemy.text(f"{statement} select 1"))
        connection.execute(sqlalchemy.text("analyze"))
    engine.dispose()


def time_routes(http, id, taken):
    """Adds the milliseconds of each route, on a session that it makes and deletes."""

    def timed(name, path=None, who="timed", **body):
        method, template = name.split()
        began = time.perf_counter()
        response = http.request(
            method, path or template, json=body or None, headers={"x-user": who}
        )
        taken.setdefault(name, []).append(1000 * (time.perf_counter() - began))
        return response.raise_for_status()

    at = f"/sessions/{id}"
    timed("POST /sessions", id=id)
    run = timed("POST /sessions/ID/runs", f"{at}/runs", input="refund").json()
    timed("GET /sessions/ID/approvals", f"{at}/approvals")
    timed("GET /approvals?limit=20")
    ruling = {"user": "timed", "session_id": id, "approve": True}
    timed("POST /approvals/CALL", f"/approvals/{run['pending'][0]['call_id']}", "sam", **ruling)
    timed("GET /runs/ID/events", f"/runs/{run['id']}/events")
    timed("GET /runs/ID", f"/runs/{run['id']}")
    timed("GET /sessions/ID", at)
    timed("GET /sessions?limit=20")
    timed("GET /sessions")
    asked = {
        "id": "1",
        "role": "user",
        "content": "Hi",
        "parts": [{"type": "text", "text": "Hi"}],
    }
    timed("POST /ag-ui", threadId=id, runId="r", messages=[asked])
    timed("POST /ai-sdk/v7", id=id, messages=[{**asked, "id": "2"}])
    timed("GET /ai-sdk/v7/ID/stream", f"/ai-sdk/v7/{id}/stream")
    timed("POST /v1/chat/completions", messages=[asked])
    timed("POST /runs/ID/regenerate", f"/runs/{run['id']}/regenerate", input="Hi")
    timed("POST /sessions/ID/fork", f"{at}/fork")
    timed("DELETE /sessions/ID", at)
    timed("POST /sessions", who=id)
    timed("GET /user", who=id)
    timed("DELETE /user", who=id)
    timed("GET /ready")
    timed("GET /metrics")


@contextlib.contextmanager
def client_of_store(store, count):
    with (
        replica(store) as (port, _),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):
        http.headers["x-user"] = "timed"
        for id, text in (("done", "Hi"), ("waiting", "refund")):
            http.post("/sessions", json={"id": id})
            http.post(f"/sessions/{id}/runs", json={"input": text}).raise_for_status()
        grow(store, range(count))
        yield http


def routes(new_database, count):
    """The two stores take turns, so that other load on the machine meets both alike."""
    few, many = {}, {}
    with (
        client_of_store(new_database(), count) as small,
        client_of_store(new_database(), 10 * count) as large,
    ):
        for number in range(REPEATS):
            time_routes(small, f"s{number}", few)
            time_routes(large, f"s{number}", many)
    print(f"{'median ms, by stored sessions':30} {count:8,} {10 * count:8,}")
    for name in few:
        before, after = statistics.median(few[name]), statistics.median(many[name])
        print(f"{name:30} {before:8.1f} {after:8.1f} {after / before:5.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=2000, help="0 leaves that part out")
    parser.add_argument("--sessions", type=int, default=2000, help="0 leaves that part out")
    parser.add_argument("--gap", type=float, default=2, help="seconds between a stream's ticks")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if given.serve:
        return serve(given.serve[0], int(given.serve[1]))
    print(f"{len(os.sched_getaffinity(0))} cores for the replicas, PostgreSQL and the readers")
    with (
        services.postgres() as (_, new_database),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
    ):
        if given.sessions:
            routes(new_database, given.sessions)
        if given.streams:
            with replica(store := new_database()) as first, replica(store) as second:
                ports, processes = zip(first, second, strict=True)
                return not asyncio.run(streams(given.streams, given.gap, ports, processes))
    return None


if __name__ == "__main__":
    sys.exit(main())
