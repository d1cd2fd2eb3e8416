"""A manager hands subtasks to workers, which are agents with tools of their own."""

from common import MODEL, watched

from fairlib import Agent, SafeCalculatorTool, WorkerAgentTool

model = Agent(MODEL).model  # shared, so that it is loaded once


def worker(name, description, **options):
    agent = Agent(model, instructions="Answer in one sentence.", **options)
    return WorkerAgentTool(agent, name=name, description=description, side_effect="read_only")


workers = [
    worker("mathematician", "Works out a sum.", tools=[SafeCalculatorTool()]),
    worker("geographer", "Answers a question about places."),
]
manager = watched(Agent(model, tools=workers))
print(manager.run("Ask the mathematician: What is 311 * 47?"))
