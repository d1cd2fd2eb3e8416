"""A complex task becomes a graph of steps. Those that are ready run at once."""

from common import MODEL, watched

from fairlib import Agent, PlanEvent, PlanningModule, SafeCalculatorTool, tool


@tool(effect="read_only")
def price(product: str) -> int:
    """The price of a product, in euros."""
    return {"desk": 289, "lamp": 35}[product.lower()]


def show(event):
    print("Plan:", "; ".join(f"{step.task} ({step.status})" for step in event.steps))


agent = watched(Agent(MODEL, tools=[price, SafeCalculatorTool()], modules=[PlanningModule()]))
agent.events.subscribe(PlanEvent, show)
print(agent.run("Find the prices of a desk and a lamp, then work out their sum."))
