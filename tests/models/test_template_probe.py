"""Servers whose chat template leaves calls out. llama.cpp's own is tested in test_gguf.py."""

import pytest

from fairlib import Agent


@pytest.mark.parametrize("provider", ["vllm", "llamacpp"])
@pytest.mark.parametrize(
    ("rendered", "is_native"),
    [
        ("zqtool zqargument zqresult", True),
        ("zqtool zqresult", False),
        ("zqtool zqargument", False),
    ],
)
def test_vllm_is_asked_to_render_a_probe(chat_server, stock, provider, rendered, is_native):
    routes = {"/v1/models": {"data": [{"id": "m", "owned_by": "vllm"}]}}
    routes |= {"/tokenize": {"tokens": [1]}, "/detokenize": {"prompt": rendered}}
    server = chat_server("ok", routes=routes)
    assert Agent(f"{provider}:m", base_url=server.url, tools=[stock]).run("Hi") == "ok"
    assert ("tools" in server.requests[0]) is is_native
    assert ("stock" in str(server.requests[0]["messages"])) is not is_native


@pytest.mark.parametrize(
    ("card", "is_native"),
    [
        ({"template": "{{ .Tools }}{{ range .Messages }}{{ .ToolCalls }}{{ end }}"}, True),
        ({"template": "{{ .Tools }}{{ range .Messages }}{{ .Content }}{{ end }}"}, False),
        ({"template": "{% for tool in tools %}{{ tool }}{% endfor %}"}, False),
        ({"template": "{{ .Tools }}", "modelfile": "FROM x\nRENDERER qwen3.5"}, True),
        ({"template": "{{ .Prompt }}"}, True),
    ],
)
def test_ollamas_template_is_read(ollama_server, stock, card, is_native):
    routes = {"/api/show": {"capabilities": ["completion", "tools"], **card}}
    server = ollama_server("ok", routes=routes)
    assert Agent("ollama:m", base_url=server.host, tools=[stock]).run("Hi") == "ok"
    assert ("tools" in server.requests[0]) is is_native
