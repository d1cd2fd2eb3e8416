"""An agent that wakes on a timer, and takes messages in between."""

import asyncio

from common import MODEL

from fairlib import Agent, ContinuousRunner, TimerTrigger, WorkEvent

agent = Agent(MODEL, mode="continuous", instructions="Answer in one short sentence.")
runner = ContinuousRunner(agent, [TimerTrigger("Remind me to drink water.", every=1)])


def show(event):
    if event.result or event.error:
        print(f"{event.source}: {event.error or event.result.output}")
        if event.source == "timer":
            runner.stop()


agent.events.subscribe(WorkEvent, show)
runner.inject("What is the capital of Peru?", urgent=True)
asyncio.run(runner.arun())
