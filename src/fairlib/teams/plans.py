"""A task as a graph of steps, and running it."""

from __future__ import annotations

import asyncio
import graphlib
from collections.abc import Awaitable, Callable, Collection

from pydantic import BaseModel, Field

from fairlib.core.errors import ApprovalRequired, ToolError
from fairlib.core.events import PlanStep
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.sync import cancel_and_wait
from fairlib.core.types import ApprovalRequest
from fairlib.models.one_shot import reply_to

_ATTEMPTS = 3
_REPLY_TOKENS = 700


class _Step(BaseModel):
    id: str = Field(min_length=1, max_length=40, coerce_numbers_to_str=True)
    task: str = Field(min_length=1)
    needs: list[str | int] = []


class _Plan(BaseModel):
    steps: list[_Step]


def problem_with(steps: list[PlanStep], finished: Collection[str], most: int) -> str | None:
    ids = [step.id for step in steps]
    if not 0 < len(steps) <= most:
        return f"it must have from 1 to {most} steps"
    if twice := [id for id in ids if ids.count(id) > 1 or id in finished]:
        return f"the id {twice[0]!r} is taken"
    if unknown := [n for step in steps for n in step.needs if n not in ids and n not in finished]:
        return f"there is no step {unknown[0]!r}"
    try:
        graphlib.TopologicalSorter({step.id: step.needs for step in steps}).prepare()
    except graphlib.CycleError as error:
        return f"these steps wait for each other: {', '.join(error.args[1])}"
    return None


async def new_steps(
    llm: AbstractChatModel, rules: str, material: str, finished: Collection[PlanStep], most: int
) -> list[PlanStep]:
    """A plan that is not valid is asked for again. Finished steps that it repeats are left out."""
    problem, done = "", {step.id: step.task for step in finished}
    for _ in range(_ATTEMPTS):
        again = f"\nYour last plan was refused: {problem}" if problem else ""
        try:
            made = await reply_to(llm, rules, material + again, _Plan, _REPLY_TOKENS)
        except ToolError as error:
            problem = str(error)
            continue
        steps = [
            PlanStep(step.id, step.task, tuple(map(str, step.needs)))
            for step in made.steps
            if done.get(step.id) != step.task
        ]
        if not (problem := problem_with(steps, done, most) or ""):
            return steps
    raise ToolError(f"No valid plan was made in {_ATTEMPTS} attempts: {problem}")


async def run_ready(
    steps: dict[str, PlanStep], run: Callable[[PlanStep], Awaitable[None]], at_once: int
) -> None:
    """Start each step as soon as all that it needs is done. `run` sets its outcome in `steps`.

    Steps that wait for a person hold back only those that need them.
    """
    running: set[asyncio.Future[None]] = set()
    begun: set[str] = set()
    requests: list[ApprovalRequest] = []
    try:
        while True:
            for step in list(steps.values()):
                ready = step.status == "pending" and all(
                    steps[n].status == "done" for n in step.needs
                )
                if ready and step.id not in begun and len(running) < at_once:
                    begun.add(step.id)
                    running.add(asyncio.ensure_future(run(step)))
            if not running:
                break
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                try:
                    task.result()
                except ApprovalRequired as pause:
                    requests += pause.requests
    except asyncio.CancelledError as cancel:
        await cancel_and_wait(*running, like=cancel)
        raise
    finally:
        await cancel_and_wait(*running)
    if requests:
        raise ApprovalRequired(sorted(requests, key=lambda request: request.call_id))
