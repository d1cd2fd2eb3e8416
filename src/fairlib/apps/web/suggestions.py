"""What an empty chat offers to try."""

from __future__ import annotations

from fairlib.agents.agent import Agent

_MOST = 4
_BY_TOOL = {
    "list_tree": "What is in this project?",
    "start_job": "Run the tests, and tell me what fails.",
    "graphing_tool": "Draw a bar chart of these sales: May 3, June 5, July 8.",
    "web_searcher": "Search the web for this week's science news.",
    "safe_calculator": "What is 17.5% of 2,340?",
}
_FOR_ANY = ("Explain recursion with a short Python example.", "Write a polite payment reminder.")


def suggestions_for(agent: Agent, has_documents: bool) -> list[str]:
    tools = agent.tools.get_all_tools()
    found = ["What are the main points of my documents?"] if has_documents else []
    found += [prompt for name, prompt in _BY_TOOL.items() if name in tools]
    found += ["What can you do with your tools?"] if tools else []
    return [*found, *_FOR_ANY][:_MOST]
