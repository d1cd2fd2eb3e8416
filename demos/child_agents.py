"""The model starts children with budgets of their own, and collects their reports.

A 1.7B model is too weak for it. Take one with native tool calls, of about 7B or more.
"""

import tempfile

from common import MODEL, watched

from fairlib import Agent, ChildAgentModule, SafeCalculatorTool

with tempfile.TemporaryDirectory() as folder:
    children = ChildAgentModule(folder, max_steps=4, max_depth=1)
    agent = watched(Agent(MODEL, tools=[SafeCalculatorTool()], modules=[children]))
    print(agent.run("Spawn a child with the task 'What is 12 * 34?', and wait for its report."))
