"""A scripted agent that brings the page into each of its states, for its tests and its picture."""

import asyncio
import itertools
import json
import re
from dataclasses import replace

from fairlib import (
    Agent,
    ApprovalRule,
    ChildAgentModule,
    FairlibError,
    GraphingTool,
    Message,
    PlanningModule,
    ToolsModule,
    Verdict,
    tool,
)
from fairlib.models.local.progress import Progress
from fairlib.testing import ScriptedModel, call
from tests.apps import served

FEES = "Invoices go out on the first. The late fee is 40 euros. Refunds take five days."
GROWTH = r"""Sales grew in each month of the quarter.

| Month | Orders | Growth |
|---|--:|--:|
| May | 320 | |
| June | 400 | 25% |
| July | 520 | 30% |

The mean monthly growth is $g = \sqrt{520/320} - 1 \approx 27.5\%$. To work it out again:

```python
def growth(orders: list[int]) -> float:
    return (orders[-1] / orders[0]) ** (1 / (len(orders) - 1)) - 1  # a month
```"""
HOSTILE = (
    f"{served.HOSTILE}\n\n<script>document.title=1</script> [a](javascript:alert(1)) "
    "[b](/sign-out) "
    r"$\text{<img src=x>} \href{http://remote.invalid}{x} \style{color:red}{y}$"
    "\n\n```html\n<img src=x>\n```\n\n<link rel=prefetch href=http://remote.invalid>"
)
PLAN = {"steps": [{"id": "1", "task": "Count the stock"}, {"id": "2", "task": "Write the notice"}]}
PRICES = [{"path": "prices.py", "content": "LAMP = 45\nDESK = 180\n"}]


@tool(approval=ApprovalRule(roles=["supervisor"]))
def refund(order: int, euros: int) -> str:
    """Pays money back."""
    return f"Refunded {euros} euros."


def read_orders(quarter: str) -> dict:
    """Runs the report."""
    return {"exit_code": 0, "output": "May   320\nJune  400\nJuly  520\n"}


async def held():
    while not served.gate.is_set():
        await asyncio.sleep(0.01)


class Shop(ScriptedModel):
    """It goes by the question's last word. At `<hold>`, a reply waits for `served.gate`."""

    def __init__(self):
        super().__init__(itertools.repeat(self.reply))

    async def reply(self, request):
        said = [m for m in request.messages if m.is_question]
        last, word = request.messages[-1], said[-1].content.split()[-1].strip("?.").lower()
        if "Task: " in said[-1].content:
            return json.dumps(PLAN)
        if last.metadata.get("feedback"):
            return f"Heard: {last.content}"
        if last.name == "spawn_child":
            return call("wait_children")
        if last.role == "tool":
            return {
                "fee": "The late fee is 40 euros [S1]. Refunds take 9 days [S1].",
                "quarter": GROWTH,
                "launch": "The stock is counted, and the notice is written.",
                "sales": "Here are the sales.",
                "helper": "The helper has counted the stock.",
            }.get(word, f"Done: {last.content}")
        if word == "download":
            (progress := Progress("Downloading SmolLM3-3B", 1_900_000_000)).show(800_000_000)
            await held()
            del progress
        if word == "flaky" and not served.gate.is_set():
            raise FairlibError("Ollama is not running. Start it with `ollama serve`.")
        looking = [call("read_orders", quarter="May to July")]
        thought = "The report has the orders by month.\nI should read it first."
        return {
            "quarter": Message("assistant", "I will read the report.", looking, reasoning=thought),
            "story": "Once upon a time <hold> there was a shop.",
            "saga": "Line\n\n" * 40 + "Middle <hold> " + "\n\nMore" * 40 + "\n\nThe end.",
            "hostile": HOSTILE,
            "build": call("build"),
            "draft": "A bad draft.",
            "stock": looking,
            "prices": call("write_files", files=PRICES),
            "refund": call("refund", order=7, euros=90),
            "fee": call("search_knowledge_base", query="fee"),
            "sales": call("graphing_tool", data=served.TABLE, title="Sales", instructions="bar"),
            "helper": call("spawn_child", task="Count the stock"),
            "fail": ValueError("TESTKEY9"),
        }.get(word, f"You said: {' | '.join(m.typed for m in said)}")

    async def astream(self, messages, **options):
        reply = await self.ainvoke(messages, **options)
        if reply.reasoning:
            yield Message("assistant", "", reasoning=reply.reasoning)
        for word in re.findall(r"\s*\S+", reply.content):
            if word.strip() == "<hold>":
                await held()
            else:
                yield Message("assistant", word)
        yield replace(reply, content="", reasoning=None)


def agent():
    served.gate.clear()
    planning = PlanningModule(is_complex=lambda question: question.endswith("launch"))
    return Agent(
        Shop(),
        tools=[read_orders, refund, served.build, GraphingTool()],
        modules=[ToolsModule(), planning, ChildAgentModule()],
        validator=lambda text: Verdict(text != "A bad draft.", "Try again."),
    )
