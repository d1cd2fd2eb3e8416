"""A small model does as many things as the message asks for: no fewer, and no more."""

import pytest

from fairlib import Agent, tool
from fairlib.testing import call
from tests.planners.guarded_model import Guarded

LOCK, DIM, RING = call("lock", door="front"), call("dim", room="hall"), call("ring", who="Ann")


def done_by(replies, **labels):
    done = []

    @tool(effect="mutating")
    def lock(door: str) -> None:
        """Lock a door."""
        done.append("lock")

    @tool(effect="mutating")
    def dim(room: str) -> None:
        """Dim a room's light."""
        done.append("dim")

    @tool(effect="mutating")
    def ring(who: str) -> None:
        """Ring somebody."""
        done.append("ring")

    model = Guarded([*replies, "Done."], **labels)
    Agent(model, tools=[lock, dim, ring]).run("Lock the front and dim the hall.")
    return done


def test_a_call_beside_others_need_not_fit_the_whole_message():
    assert done_by([[LOCK, DIM]], count="2", helps="no") == ["lock", "dim"]
    assert done_by([[LOCK, DIM]], count="1", helps="no") == []


def test_a_model_that_stops_half_way_is_told_to_go_on():
    assert done_by([LOCK, "Locked.", DIM], count="2") == ["lock", "dim"]
    assert done_by([LOCK, "Locked.", DIM], count="1") == ["lock"]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_no_further_write_is_added_to_those_asked_for(count):
    replies = [LOCK, DIM, RING][: count + 1]
    done = done_by(replies, count=str(count), helps={"yes": 0.6, "no": 0.4})
    assert done == ["lock", "dim", "ring"][:count]
