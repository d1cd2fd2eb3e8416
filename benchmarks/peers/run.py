"""Runs one task on one framework, in that framework's environment, each in its documented way."""

import asyncio
import json
import resource
import sys
import time

RESULT_CHARS = 500


def report(**values):
    print("RESULT", json.dumps(values, default=str), flush=True)


def make_tools():
    def make(number):
        async def look_up(query: str) -> str:
            return query.ljust(RESULT_CHARS, ".")

        look_up.__name__ = look_up.__qualname__ = f"tool_{number}"
        look_up.__doc__ = f"Look something up in source {number}."
        return look_up

    return [make(number) for number in range(10)]


def fairlib(url):
    from fairlib import Agent

    return Agent("openai:gpt-4o", base_url=url, tools=make_tools(), max_steps=200).arun


def pydantic_ai(url):
    from pydantic_ai import Agent, UsageLimits

    agent = Agent("openai-chat:gpt-4o", tools=make_tools())

    async def run(text):
        return (await agent.run(text, usage_limits=UsageLimits(request_limit=200))).output

    return run


def langgraph(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(
        ChatOpenAI(model="gpt-4o", base_url=url, use_responses_api=False), make_tools()
    )

    async def run(text):
        state = await agent.ainvoke({"messages": [("user", text)]}, {"recursion_limit": 500})
        return state["messages"][-1].content

    return run


def openai_agents(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
    from openai import AsyncOpenAI

    model = OpenAIChatCompletionsModel("gpt-4o", AsyncOpenAI(base_url=url))
    agent = Agent(name="agent", model=model, tools=[function_tool(tool) for tool in make_tools()])

    async def run(text):
        return (await Runner.run(agent, text, max_turns=200)).final_output

    return run


def agno(url):
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat

    agent = Agent(model=OpenAIChat(id="gpt-4o", base_url=url), tools=make_tools(), telemetry=False)

    async def run(text):
        return (await agent.arun(text)).content

    return run


def fair_llm_agent(llm, tools, max_steps):
    """`tools` are (name, description, Pydantic input model, async function of that input)."""
    import fairlib as f
    from fairlib.core.interfaces.tools import AbstractTool, SideEffect, TextResult

    registry = f.ToolRegistry()
    for name, description, schema, work in tools:

        async def acall(self, tool_input, work=work):
            return TextResult(result=await work(tool_input))

        members = {"name": name, "description": description, "input_schema": schema, "acall": acall}
        members |= {"output_schema": TextResult, "side_effect": SideEffect.READ_ONLY}
        registry.register_tool(type("Tool", (AbstractTool,), members)())
    parts = llm, f.ReActPlanner(llm, registry), f.ToolExecutor(registry), f.WorkingMemory(1000)
    return f.SimpleAgent(*parts, max_steps=max_steps, stateless=True)


def fair_llm(url):
    from pydantic import create_model

    from fairlib import OpenAIAdapter

    schema = create_model("Query", query=(str, ...))
    tools = [
        (t.__name__, t.__doc__, schema, lambda given, t=t: t(given.query)) for t in make_tools()
    ]
    return fair_llm_agent(OpenAIAdapter(api_key="unused"), tools, 200).arun


async def overhead(framework, task):
    run = globals()[framework](task["url"] + "/v1")
    assert await run("steps=1") == "done"
    report(
        answered_at=time.time(), peak_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    )
    for steps, repeats in task["runs"]:
        costs = []
        for _ in range(repeats):
            began = time.process_time()
            assert await run(f"steps={steps}") == "done"
            costs.append((time.process_time() - began) / steps * 1000)
        report(steps=steps, ms=sorted(costs)[len(costs) // 2])


def first_step_of_fair_llm(task, case):
    from typing import Any, Literal

    from pydantic import Field, create_model

    from fairlib import OllamaAdapter

    types = {
        "string": str,
        "integer": int,
        "number": float,
        "boolean": bool,
        "array": list,
        "object": dict,
    }

    def field(schema, required):
        kind = (
            Literal[tuple(schema["enum"])]
            if "enum" in schema
            else types.get(schema.get("type"), Any)
        )
        return kind, Field(
            ... if required else schema.get("default"), description=schema.get("description")
        )

    tools = []
    for function in case["functions"]:
        fields, required = (
            function["parameters"]["properties"],
            function["parameters"].get("required", ()),
        )
        schema = create_model("Input", **{k: field(v, k in required) for k, v in fields.items()})
        tools.append((function["name"], function["description"], schema, None))
    llm = OllamaAdapter(
        task["model"], task["url"], timeout=600, options={"temperature": 0, "max_tokens": 400}
    )
    step = asyncio.run(fair_llm_agent(llm, tools, 1).planner.aplan([], case["input"]))
    return [(action.tool_name, action.tool_input) for action in getattr(step, "actions", ())]


def first_step_of_smolagents(task, case):
    """Pydantic AI needs native calls, which this model lacks. smolagents reads calls from text."""
    from smolagents import OpenAIServerModel, Tool, ToolCallingAgent
    from smolagents.models import get_clean_message_list

    class WithoutNativeTools(OpenAIServerModel):
        def generate(self, messages, tools_to_call_from=None, **options):
            self.last = super().generate(get_clean_message_list(messages), **options)
            return self.last

    tools = []
    for function in case["functions"]:
        schema = function["parameters"]
        inputs = {
            name: {"type": field.get("type", "any"), "description": field.get("description", "")}
            | ({} if name in schema.get("required", ()) else {"nullable": True})
            for name, field in schema["properties"].items()
        }
        members = {
            "name": function["name"].replace(".", "_"),
            "description": function["description"],
        }
        members |= {
            "inputs": inputs,
            "output_type": "string",
            "skip_forward_signature_validation": True,
        }
        tools.append(type("Made", (Tool,), {**members, "forward": lambda self, **given: "ok"})())
    model = WithoutNativeTools(
        task["model"], task["url"] + "/v1", "unused", temperature=0, max_tokens=400
    )
    agent = ToolCallingAgent(tools, model, verbosity_level=-1)
    next(iter(agent.run(case["input"], stream=True)))
    names = {function["name"].replace(".", "_"): function["name"] for function in case["functions"]}
    made = [call.function for call in model.parse_tool_calls(model.last).tool_calls]
    return [(names.get(c.name, c.name), c.arguments) for c in made if c.name != "final_answer"]


def first_steps(framework, task):
    for case in task["cases"]:
        began = time.perf_counter()
        try:
            calls, error = globals()[f"first_step_of_{framework}"](task, case), None
        except Exception as failure:
            calls, error = [], f"{type(failure).__name__}: {failure}"[:300]
        report(id=case["id"], calls=calls, error=error, seconds=time.perf_counter() - began)


if __name__ == "__main__":
    name, given = sys.argv[1].replace("-", "_"), json.load(sys.stdin)
    if "cases" in given:
        first_steps(name, given)
    else:
        asyncio.run(overhead(name, given))
