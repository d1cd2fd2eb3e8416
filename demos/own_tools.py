"""A function becomes a tool. The second one needs approval."""

from common import MODEL, watched

from fairlib import Agent, tool

inventory = {"K2": 41}


@tool(effect="read_only")
def stock(sku: str) -> int:
    """Units of one product in the warehouse."""
    return inventory[sku]


@tool(approval=True)
def order(sku: str, units: int) -> str:
    """Order more units of a product."""
    return f"Ordered {units} of {sku}."


def approve(request):
    print(f"Approving {request.tool_name}.")  # a real program would ask someone
    return True


agent = watched(Agent(MODEL, tools=[stock, order], approver=approve))
print(agent.run("How many units of K2 are in the warehouse?"))
print(agent.run("Order 10 units of K2."))
