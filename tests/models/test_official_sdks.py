"""Each official SDK meets the same stand-in as our adapter: it must take the stand-in's replies
and our exported tools, and send its request where and how we do."""

import json

import anthropic
import botocore.session
import openai
import pytest
from google import genai
from google.oauth2.credentials import Credentials

from fairlib import Message, ToolRegistry
from tests.clouds import AWS_SECRET
from tests.providers import KEY
from tests.servers import calls, wire_call

REPLY = {**calls(wire_call("stock", '{"sku": "K2"}')), "content": "Looking."}
HI = [{"role": "user", "content": "hi"}]

pytestmark = pytest.mark.parametrize("streamed", [False, True])


def assert_ours_is_alike(server, stock, streamed, headers):
    model, tools = server.adapter(), [stock.tool_spec]
    hi = [Message("user", "hi")]
    list(model.stream(hi, tools=tools)) if streamed else model.invoke(hi, tools=tools)
    assert server.paths[0] == server.paths[1]
    for name in headers:
        assert server.headers[0][name] == server.headers[1][name] is not None


@pytest.mark.parametrize("name", ["openai", "azure-openai"])
def test_chat_completions(provider, stock, monkeypatch, name, streamed):
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    server, azure = provider(name, REPLY, REPLY), name != "openai"
    where = {"azure_endpoint": server.host} if azure else {"base_url": server.url}
    with (openai.AzureOpenAI if azure else openai.OpenAI)(api_key=KEY, **where) as client:
        tools = ToolRegistry([stock]).for_provider(name, strict=True)
        reply = client.chat.completions.create(
            model=server.model, messages=HI, tools=tools, stream=streamed
        )
        message = list(reply)[-2].choices[0].delta if streamed else reply.choices[0].message
    call = message.tool_calls[0].function
    assert ToolRegistry([stock]).dispatch(call.name, call.arguments) == {"value": 41}
    assert_ours_is_alike(server, stock, streamed, ["api-key" if azure else "authorization"])
    assert server.requests[0]["tools"] == server.requests[1]["tools"]


def test_responses(provider, stock, streamed):
    server = provider("openai-responses", REPLY, REPLY)
    with openai.OpenAI(api_key=KEY, base_url=server.url) as client:
        tools = ToolRegistry([stock]).for_provider("openai-responses")
        reply = client.responses.create(model="gpt-5", input=HI, tools=tools, stream=streamed)
        reply = list(reply)[-1].response if streamed else reply
    assert (reply.output_text, json.loads(reply.output[1].arguments)) == ("Looking.", {"sku": "K2"})
    assert_ours_is_alike(server, stock, streamed, ["authorization"])


def test_anthropic(provider, stock, streamed):
    server = provider("anthropic", REPLY, REPLY)
    request = {
        "model": "m",
        "max_tokens": 9,
        "messages": HI,
        "tools": ToolRegistry([stock]).anthropic(),
    }
    with anthropic.Anthropic(api_key=KEY, base_url=server.host) as client:
        if streamed:
            with client.messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**request)
    assert (reply.content[0].text, reply.content[1].input) == ("Looking.", {"sku": "K2"})
    assert_ours_is_alike(server, stock, streamed, ["authorization", "anthropic-version"])


def test_gemini(provider, stock, streamed):
    server = provider("gemini", REPLY, REPLY)
    config = {"tools": [{"function_declarations": ToolRegistry([stock]).gemini()}]}
    with genai.Client(api_key=KEY, http_options={"base_url": server.host}) as client:
        send = client.models.generate_content_stream if streamed else client.models.generate_content
        reply = send(model=server.model, contents="hi", config=config)
        reply = list(reply)[-2] if streamed else reply
    assert reply.function_calls[0].args == {"sku": "K2"}
    assert_ours_is_alike(server, stock, streamed, ["x-goog-api-key"])
    assert server.requests[0]["contents"] == server.requests[1]["contents"]


def test_gemini_on_vertex(provider, stock, streamed):
    server = provider("vertex", REPLY, REPLY)
    where = {"project": "shop", "location": "global", "credentials": Credentials(KEY)}
    options = {"base_url": server.host, "api_version": "v1"}
    with genai.Client(vertexai=True, http_options=options, **where) as client:
        send = client.models.generate_content_stream if streamed else client.models.generate_content
        reply = send(model=server.model, contents="hi")
        reply = list(reply)[-2] if streamed else reply
    assert reply.function_calls[0].args == {"sku": "K2"}
    assert_ours_is_alike(server, stock, streamed, ["authorization"])


def test_claude_on_vertex(provider, stock, streamed):
    server = provider("vertex:claude", REPLY, REPLY)
    where = {"project_id": "shop", "region": "global", "base_url": server.url}
    with anthropic.AnthropicVertex(access_token=KEY, **where) as client:
        reply = client.messages.create(
            model=server.model, max_tokens=9, messages=HI, stream=streamed
        )
        assert list(reply)[-1].type == "message_stop" if streamed else reply.content
    assert_ours_is_alike(server, stock, streamed, ["authorization"])
    assert len({request["anthropic_version"] for request in server.requests}) == 1


def test_bedrock(provider, stock, streamed):
    server = provider("bedrock", REPLY, REPLY)
    client = botocore.session.Session().create_client(
        "bedrock-runtime",
        "eu-west-1",
        endpoint_url=server.host,
        aws_access_key_id="AKID",
        aws_secret_access_key=AWS_SECRET,
    )
    request = {
        "modelId": server.model,
        "messages": [{"role": "user", "content": [{"text": "hi"}]}],
        "toolConfig": {"tools": ToolRegistry([stock]).for_provider("bedrock")},
    }
    if streamed:
        ending = list(client.converse_stream(**request)["stream"])[-2]["messageStop"]
    else:
        ending = client.converse(**request)
    client.close()
    assert ending["stopReason"] == "tool_use"
    assert_ours_is_alike(server, stock, streamed, [])
    assert server.requests[0]["toolConfig"] == server.requests[1]["toolConfig"]
