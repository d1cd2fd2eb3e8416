"""A persona gives a role, and can only narrow what the agent may do."""

from common import MODEL, watched

from fairlib import Agent, Persona, tool


@tool(effect="read_only")
def balance(account: str) -> str:
    """The balance of an account."""
    return "120 euros"


@tool
def close_account(account: str) -> str:
    """Close an account for good."""
    return "Closed."


auditor = Persona(name="auditor", role="You are a terse auditor.", permissions={"read_only": True})
agent = watched(Agent(MODEL, tools=[balance, close_account], persona=auditor))
print("Tools:", list(agent.tool_registry().get_all_tools()))
print(agent.run("What is the balance of account A7?"))
