import asyncio
import contextlib

import pytest

from fairlib import Agent, InMemoryStore
from fairlib.testing import ScriptedModel


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def place(request):
    places = {"memory": InMemoryStore(), "sqlite": "store"}
    return places.get(request.param) or request.getfixturevalue("postgres")


@pytest.fixture
async def process(place):
    """Makes agents on one store. Each has its own connections, as another process would."""

    def make(*replies, **parts):
        agent = Agent(ScriptedModel(replies), store=place, **parts)
        closing.push_async_callback(agent.aclose)
        return agent

    async with contextlib.AsyncExitStack() as closing, asyncio.timeout(60):
        yield make
