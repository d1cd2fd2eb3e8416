"""What the demos share: the choice of model, and a way to watch calls."""

import os

from fairlib import ToolCallPostEvent

# provider:name, such as ollama:qwen3. Without one, fairlib takes the model at hand.
MODEL = os.getenv("FAIR_LLM_DEMO_MODEL")

HANDBOOK = [
    "Invoices are due 30 days after delivery.",
    "The late fee for an unpaid invoice is 40 euros.",
    "The warehouse opens at 7 and closes at 16.",
    "Returns are accepted for 14 days, in the original box.",
]


def watched(agent):
    """The same agent, which now prints each call with the end of its result."""

    def show(event):
        who = f"[{event.agent_name}] " if event.agent_name else ""
        print(f"{who}{event.tool_name} {event.tool_input!r} -> {event.observation[-160:]!r}")

    agent.events.subscribe(ToolCallPostEvent, show)
    return agent
