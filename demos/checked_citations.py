"""Each citation is checked: is there such a passage, and does it bear the sentence out?"""

import tempfile

from common import HANDBOOK, MODEL

from fairlib import Agent, CitationVerificationEvent, KnowledgeBase, RetrievalModule


def show(event):
    for check in event.report.checks:
        print(f"{check.citation} {check.status}, {check.support}: {check.claim}")


with tempfile.TemporaryDirectory() as folder:
    knowledge = KnowledgeBase(folder)
    knowledge.add_documents(HANDBOOK)
    agent = Agent(MODEL, modules=[RetrievalModule(knowledge, top_k=2)])
    agent.events.subscribe(CitationVerificationEvent, show)
    print(agent.run("What is the late fee?"))
