"""A skill is a Markdown file of instructions, which a command or a tag brings in."""

import tempfile
from pathlib import Path

from common import MODEL

from fairlib import Agent, SkillModule

SKILL = """\
---
name: refunds
description: How refunds work
tags: [refund]
---
A refund takes five working days. Say so in one sentence.
"""

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "refunds.md").write_text(SKILL)
    agent = Agent(MODEL, modules=[SkillModule(folder)])
    print(agent.run("/refunds How long does a refund take?"))
