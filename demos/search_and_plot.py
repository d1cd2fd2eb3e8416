"""Finds figures on the web, and draws them into ./outputs. It needs `search` and `charts`.

A 1.7B model is too weak for it. Take one with native tool calls, of about 7B or more.
"""

from common import MODEL, watched

from fairlib import Agent, GraphingTool, WebSearcherTool

agent = watched(Agent(MODEL, tools=[WebSearcherTool(), GraphingTool()]))
print(agent.run("Search for the populations of Oslo and Bergen, and draw them as a bar chart."))
