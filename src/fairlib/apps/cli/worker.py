"""`fair worker` and `fair submit`."""

from __future__ import annotations

import asyncio
import contextlib
import signal

from fairlib.agents.agent import Agent
from fairlib.apps.cli.sessions import transcript, waiting_line
from fairlib.apps.terminal import note, say
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.sync import cancel_and_wait
from fairlib.durable.temporal import TemporalRuns
from fairlib.storage.session_log import SessionLog

_POLL_SECONDS = 0.3
_BRIEF_CHARS = 300


async def work(runs: TemporalRuns, agent: Agent, concurrency: int) -> None:
    async with agent:
        await runs.aconnect()
        serving = asyncio.ensure_future(runs.aserve(agent, concurrency=concurrency))
        with contextlib.suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
        note(f"Serving the queue {runs.queue}.")
        try:
            await asyncio.wait([serving])
        finally:
            await cancel_and_wait(serving)
        if not serving.cancelled():
            serving.result()


async def follow(runs: TemporalRuns, key: SessionKey) -> None:
    """Steps go to stderr, and the answer to stdout. Ctrl-C leaves the run going."""
    ending = asyncio.ensure_future(runs.aresult(key.id, user=key.user))
    log, shown = SessionLog(runs.store, key), set[object]()
    try:
        while not (await asyncio.wait([ending], timeout=_POLL_SECONDS))[0]:
            run_state = (await log.refresh()).latest_run
            for message in run_state.messages if run_state and not run_state.answer else ():
                ids = (
                    message.role,
                    message.tool_call_id,
                    *(c.call_id for c in message.tool_calls or ()),
                )
                if any(ids[1:]) and ids not in shown:
                    shown.add(ids)
                    note("\n".join(line[:_BRIEF_CHARS] for line in transcript([message])))
            for request in run_state.pending if run_state else ():
                if request.call_id not in shown:
                    shown.add(request.call_id)
                    note(waiting_line(request))
        say(ending.result())
    finally:
        await cancel_and_wait(ending)
