"""Many prompts for one agent. Each has a session, so a rerun resumes it or reads its answer."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from fairlib.agents.log import SessionLog
from fairlib.agents.question import question_from
from fairlib.agents.session import Session
from fairlib.agents.state import signature
from fairlib.agents.turn import result_of, take_turn
from fairlib.core.errors import ConfigurationError, StoreError
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.message import Usage
from fairlib.core.meter import Account
from fairlib.core.sync import cancel_and_wait
from fairlib.core.typed import output_schema
from fairlib.core.types import Result
from fairlib.storage.memory import InMemoryStore

if TYPE_CHECKING:
    from fairlib.agents.agent import Agent

Key = TypeVar("Key")
Prompts = Mapping[Key, str] | Sequence[str]


async def results_of(
    agent: Agent, prompts: Prompts[Any], output: Any, concurrency: int, id: str | None, deps: Any
) -> AsyncIterator[tuple[Any, Result[Any]]]:
    if isinstance(prompts, str) or concurrency < 1:
        raise ConfigurationError(
            "Give a mapping or a list of prompts, and a concurrency of 1 or more."
        )
    items = list(prompts.items() if isinstance(prompts, Mapping) else enumerate(prompts))
    schema = output_schema(output)

    def log_of(key: Any, prompt: str) -> SessionLog:
        name = f"{id or 'batch'}/{str(key)[:80]}/{signature(key, prompt, schema)[:16]}"
        return SessionLog(InMemoryStore() if id is None else agent.store, SessionKey(None, name))

    account = Account()
    if agent.budget and id is not None:
        for item in items:
            account.spent += (await log_of(*item).refresh()).spent.known_cost
        account = agent.budget.account_of_batch(id, account.spent)
    setup = replace(await agent._setup(output), account=account)

    async def settle(key: Any, prompt: str) -> tuple[Any, Result[Any]]:
        log = log_of(key, prompt)
        session = Session(agent, log, deps, (output, deps))
        try:
            if (turn := (await log.refresh()).turn) and turn.answer:
                return key, replace(result_of(turn, output, log.key.id), session=session)
            question = question_from(prompt, (), agent.config.limits)
            return key, await take_turn(
                setup, log, question, resume=True, deps=deps, session=session
            )
        except StoreError:  # every other item would fail the same way
            raise
        except Exception as error:
            turn = log.state.turn
            if turn is None:
                return key, Result(None, Usage(), [], [], 0, "", log.key.id, session, error)
            return key, replace(result_of(turn, None, log.key.id), session=session, error=error)

    waiting = iter(items)
    running: set[asyncio.Task[tuple[Any, Result[Any]]]] = set()
    try:
        while True:
            more = itertools.islice(waiting, concurrency - len(running))
            running |= {asyncio.create_task(settle(*item)) for item in more}
            if not running:
                return
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                yield task.result()
    finally:
        await cancel_and_wait(*running)
