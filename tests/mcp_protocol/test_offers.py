"""Resources, prompts, output schemas, many tools, and servers that flood."""

import dataclasses
import json
import logging
import re

import pytest

from fairlib import (
    Agent,
    Config,
    InputError,
    MCPClient,
    MCPError,
    MCPModule,
    ToolPack,
    tool_from_schema,
)
from fairlib.apps.choice import Choice
from fairlib.apps.commands import Conversation
from fairlib.core.tokens import prompt_size
from fairlib.mcp import flooding
from fairlib.testing import ScriptedModel, call

BY_WORDS = {"search_by_meaning": False}


def offered(request):
    return [spec.name for spec in request.tools]


async def test_resources_and_prompts_of_the_reference_server(everything):
    made = [
        call("mcp_all_list_resources", containing="dynamic TEXT"),
        call("mcp_all_read_resource", uri="demo://resource/dynamic/text/7"),
        call("mcp_all_read_resource", uri="demo://nothing"),
    ]
    model = ScriptedModel([made, "done", "sunny", "sunny", "sunny"])
    module = MCPModule({"all": {**everything, "auto_approve": ["list_resources"]}})
    asked = []
    approver = lambda request: asked.append(request.tool_name) or True  # noqa: E731
    async with Agent(model, modules=[module], approver=approver) as agent:
        chat = Conversation(Choice(), None, agent, agent.session())
        assert "/all.args-prompt CITY [STATE]" in (await chat.handle("/help")).text
        listed, read, missing = (await agent.arun_result("go")).messages[2:5]
        assert listed.content.startswith("demo://resource/dynamic/text/{resourceId}")
        assert "Resource 7" in read.content and "not found" in missing.content
        assert asked == ["mcp_all_read_resource"] * 2

        assert "4 prompts, resources" in (await chat.handle("/mcp")).text
        assert chat.completions("/all.si") == ["/all.simple-prompt"]
        for words, place in [
            ('"New York"', "New York?"),
            ("Rome it's in Lazio", "Rome, it's in Lazio?"),
            ("state=Ohio Dayton", "Dayton, Ohio?"),
        ]:
            line = f"/all.args-prompt {words}"
            assert (await chat.handle(line)).message.content == line
            question = (await agent.arun_result(line)).messages[0]
            assert question.content.endswith(f"weather in {place}") and question.typed == line
        with pytest.raises(InputError, match="city is missing"):
            await agent.arun("/all.args-prompt")


async def test_a_result_is_checked_against_its_output_schema(odd):
    def giving(value):
        return {"result": {"content": [], "structuredContent": value}}

    async with MCPClient(odd(env={"TYPED": "1"})) as client:
        assert await client.call_for_data("give", giving({"sum": 3})) == {"sum": 3}
        with pytest.raises(MCPError, match=r"give ran, but .*sum: 'x' is not"):
            await client.call_for_data("give", giving({"sum": "x"}))
        said = await client.call_tool("give", giving({"total": 3}))
        assert '"total"' in said and "'sum' is a required property" in said
        assert "no structured result" in await client.call_tool("give", {"result": {"content": []}})


@pytest.mark.parametrize(
    "flood",
    ["x", "no JSON\n", json.dumps({"jsonrpc": "2.0", "method": "notifications/odd"}) + "\n"],
)
async def test_a_flood_costs_one_call(odd, flood, monkeypatch, caplog):
    caplog.set_level(logging.CRITICAL, "mcp")
    monkeypatch.setattr(flooding, "LARGEST_MESSAGE", 2**20)
    monkeypatch.setattr(flooding, "_BURST", 200)
    monkeypatch.setattr(flooding, "_PER_SECOND", 1)
    model = ScriptedModel([call("mcp_odd_c", flood=flood), call("mcp_odd_pid"), "done"])
    async with Agent(model, modules=[MCPModule([odd(auto_approve=True)])]) as agent:
        messages = (await agent.arun_result("go")).messages
    assert "lost its connection" in messages[2].content and messages[4].content.isdigit()


async def test_past_the_limit_tools_are_searched_for_and_still_ask(odd):
    made = [call("mcp_odd_pid"), call("search_tools", query="pid"), call("mcp_odd_pid")]
    model, config = ScriptedModel(made), Config(mcp={"search_above": 6}, tools=BY_WORDS)
    async with Agent(model, modules=[MCPModule([odd()])], config=config) as agent:
        result = await agent.arun_result("go")
    assert offered(model.requests[0]) == ["search_tools"]
    assert "not open now" in result.messages[2].content
    assert set(offered(model.requests[2])) == {"search_tools", "mcp_odd_pid"}
    assert [request.tool_name for request in result.pending] == ["mcp_odd_pid"]


def test_500_tools_keep_the_prompt_small_however_often_the_model_searches():
    names = [f"verb{n // 25}_noun{n % 25}" for n in range(500)]
    tools = [tool_from_schema(name, f"Do {name}.", {}, str) for name in names]
    both = [call("search_tools", query=f"verb{n} noun{n}") for n in (1, 2)]
    later = [call("search_tools", query=f"`verb{n}_noun3`") for n in range(3, 8)]
    model, pack = ScriptedModel([both, *later, "done"]), ToolPack("a", "", tools, one_by_one=True)
    Agent(model, tools=[pack], config=Config(tools=BY_WORDS)).run("go")
    assert {"verb1_noun1", "verb2_noun2"} <= set(offered(model.requests[1]))
    assert "verb7_noun3" in offered(model.requests[-1]) and len(model.requests[-1].tools) <= 77
    assert prompt_size(model.requests[0].messages, model.requests[0].tools) < 400


def searching(script, about="Do a thing.", **able):
    """An agent with 100 tools that match "thing" equally, and 100 that match "other"."""
    tools = [tool_from_schema(f"a{n}", about, {}, str) for n in range(100)]
    tools += [tool_from_schema(f"b{n}", "Do the other.", {}, str) for n in range(100)]
    model = ScriptedModel(script)
    capabilities = dataclasses.replace(model.get_model_capabilities(), **able)
    model.get_model_capabilities = lambda: capabilities
    pack = ToolPack("a", "", tools, one_by_one=True)
    return Agent(model, tools=[pack], config=Config(tools=BY_WORDS)), model


@pytest.mark.parametrize(
    ("words", "able", "opened"),
    [
        (1, {}, 60),
        (140, {}, 10),
        (140, {"max_context_window": 12_000}, 5),
        (1_000, {}, 3),
        (1, {"small": True}, 8),
    ],
)
def test_a_search_opens_what_the_prompt_has_room_for_and_names_the_rest(words, able, opened):
    agent, model = searching([call("search_tools", query="thing"), "ok"], "thing " * words, **able)
    said = agent.run_result("go").messages[2].content
    assert len(set(offered(model.requests[1])) - {"search_tools"}) == opened
    assert len(set(re.findall(r"\ba\d+", said))) == 60


def test_the_best_tools_and_those_in_use_outlast_the_next_search():
    search = call("search_tools", query="thing")
    said = searching([])[0].dispatch("search_tools", {"query": "thing"})["value"]
    ranked = re.findall(r"\ba\d+", said)
    agent, model = searching([search, call(ranked[30]), call("search_tools", query="other"), "ok"])
    agent.run("go")
    still_open = {name for name in offered(model.requests[-1]) if name.startswith("a")}
    assert still_open == {*ranked[:8], ranked[30]}


@pytest.mark.real_model
def test_a_tool_is_found_by_meaning():
    about = {f"t{n}": f"Rotate image number {n}." for n in range(20)}
    about["wanted"] = "Get the weather forecast."
    tools = [tool_from_schema(name, text, {}, str) for name, text in about.items()]
    model = ScriptedModel([call("search_tools", query="will it rain?"), "done"])
    result = Agent(model, tools=[ToolPack("a", "", tools, one_by_one=True)]).run_result("go")
    assert result.messages[2].content.startswith("You can now call: wanted,")
