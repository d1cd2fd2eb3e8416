from pathlib import Path

import pytest

import fairlib as f
from fairlib import DegradedResponse, Message

HELLO = [Message("user", "hello")]


class SixMethods(f.AbstractChatModel):
    def __init__(self, text):
        self.text, self.options = text, []

    def invoke(self, messages, **kwargs):
        self.options.append(kwargs)
        return Message(role="assistant", content=self.text)

    async def ainvoke(self, messages, **kwargs):
        return self.invoke(messages, **kwargs)

    def stream(self, messages, **kwargs):
        yield self.invoke(messages, **kwargs)

    async def astream(self, messages, **kwargs):
        yield self.invoke(messages, **kwargs)

    def get_model_capabilities(self):
        return f.ModelCapabilities(False, False, False, 4096, frozenset({"temperature"}))

    def describe_config(self):
        return f.ModelDescription("SixMethods", "six", "own", {})


def test_a_message_round_trips():
    usage = f.Usage(1, 2, 3.0, "m", f.DoneReason.LENGTH, "max")
    message = Message("user", "a", name="n", metadata={"k": 1}, importance="pinned", usage=usage)
    assert Message.from_dict(message.to_dict()) == message
    assert f.Document("text").metadata == {}


async def test_a_model_of_the_programs_own():
    llm, registry = SixMethods("Action:\ntool_name: final_answer\ntool_input: hi"), f.ToolRegistry()
    assert llm.chat(HELLO) == llm.text and llm.options == [{"temperature": 0.7}]
    assert llm.estimate_token_count("four words of text") > 0
    planner = f.SimpleReActPlanner(llm, registry, stream=True)
    agent, heard = f.SimpleAgent(llm, planner, f.ToolExecutor(registry), f.WorkingMemory()), []
    agent.events.subscribe(f.ModelStreamStartEvent, heard.append)
    assert await agent.arun("hello") == "hi"
    assert llm.options[1] == {} and heard[0].simulated


async def test_sync_calls_inside_a_loop_and_plain_dicts(ollama_server):
    server = ollama_server("a", "b", "c", "d")
    llm, plain = f.OllamaAdapter(host=server.host), [{"role": "user", "content": "hello"}]
    assert llm.invoke(plain, num_predict=2).usage.done_reason is f.DoneReason.STOP
    assert llm.chat(plain) == "b"
    assert "".join(delta.content for delta in llm.stream(plain)) == "c"
    assert (await llm.ainvoke(plain)).content == "d"
    assert [request["messages"] for request in server.requests] == [plain] * 4
    assert server.requests[0]["options"]["num_predict"] == 2


def test_an_image_for_a_text_model_is_a_configuration_error(ollama_server):
    llm = f.OllamaAdapter(host=ollama_server().host, vision=False)
    with pytest.raises(f.ConfigurationError, match="cannot read images"):
        llm.invoke([Message("user", "what is it?", images=(b"\x89PNG..",))])


@pytest.mark.parametrize(
    ("adapter", "variable", "model"),
    [
        ("OpenAIAdapter", "OPENAI_API_KEY", "gpt-6.2-sol"),
        ("AnthropicAdapter", "ANTHROPIC_API_KEY", "claude-opus-5-6"),
        ("GeminiAdapter", "GEMINI_API_KEY", "gemini-3.8-flash"),
        ("GeminiAdapter", "GOOGLE_API_KEY", "gemini-3.8-flash"),
    ],
)
def test_default_models_and_keys(adapter, variable, model, monkeypatch):
    monkeypatch.setenv(variable, "key")
    described = getattr(f, adapter)().describe_config()
    assert (described.adapter, described.model_name) == (adapter, model)


def test_embedded_keywords_without_loading():
    pytest.importorskip("transformers")
    options = {"temperature": 0.7, "top_p": 0.9, "top_k": 50, "repetition_penalty": 1.1}
    llm = f.HuggingFaceAdapter(
        "Qwen/Qwen2.5-7B-Instruct", auth_token="", verbose=False, max_new_tokens=9, **options
    )
    assert (llm.model_name, llm.options["max_tokens"]) == ("Qwen/Qwen2.5-7B-Instruct", 9)
    assert f.HuggingFaceAdapter().model_name == "cognitivecomputations/Dolphin3.0-Llama3.2-3B"


def test_recovery_fields():
    class Busy(Exception):
        status_code, retry_after = 429, 0.25

    busy = DegradedResponse.classify(Busy("later"), provider="own")
    assert (busy.kind.value, busy.retryable, busy.retry_after) == ("rate_limit", True, 0.25)
    full = DegradedResponse.for_kind(DegradedResponse.Kind.RESOURCE_EXHAUSTED, "out of memory")
    assert full.should_compress and not full.retryable
    unpaid = DegradedResponse.classify(Exception("insufficient_quota"))
    assert unpaid.kind is unpaid.Kind.QUOTA and not unpaid.should_compress


SETTINGS = """
api_keys: {}
default_model: small
models:
  small: {provider: ollama, model_name: tiny, temperature: 0.2, max_tokens: 50}
  typo: {provider: ollama, model_name: tiny, kwargs: {hots: x}}
security: {enable_input_validation: true, max_input_length: 9, allowed_egress: [[a.example, 443]]}
search_engine: {google_cse_search_api: k, google_cse_search_engine_id: e, web_search_max_results: 3}
rag_system:
  paths: {files_directory: papers, vector_store_dir: index}
  vector_store: {backend: faiss}
mcp:
  servers: [{name: s, command: x, max_tools_per_server: 4, max_tool_description_chars: 0}]
limits: {orchestration: {max_attempts: 2}}
"""


def test_a_settings_file():
    Path("settings.yml").write_text(SETTINGS)
    loaded = f.load_settings("settings.yml")
    assert f.settings.default_model is None
    assert loaded.mcp.servers[0].max_tools_per_server == 4
    assert loaded.limits.orchestration.max_attempts == 2
    assert not f.BasicSecurityManager.from_settings(loaded).validate_input("ten letters")
    manager = f.ModelManager(loaded)
    assert manager.get_model() is manager.get_model("small") and "typo" in manager.list_models()
    with pytest.raises(f.ConfigurationError, match="hots"):
        manager.get_model("typo")


def test_packaged_values_and_assignment():
    settings = f.settings
    settings.api_keys.openai_api_key = "key"
    settings.api_keys.anthropic_api_key = None
    assert f.ModelManager().get_model("openai_gpt4").model_name == "gpt-6.2-sol"
    assert {"anthropic_claude", "gemini_flash"} < settings.models.keys()
    assert (settings.llm.max_retries, settings.llm.timeout) == (3, 600)
    assert (settings.security.max_input_length, settings.streaming.enabled) == (10_000, False)
    assert settings.tool_dispatch.max_parallel_tools == 8
    assert settings.tool_dispatch.max_actions_per_turn == 16
    assert settings.rag_system.document_processing.max_chunk_chars == 1500
    assert list(dict(settings.limits.orchestration).values()) == [300, 0, 0.5, 30]


@pytest.mark.parametrize("address", ["http://a.invalid", "a.invalid:1", ["http://a.invalid/v1"]])
def test_a_port_that_would_not_be_used_is_refused(address):
    with pytest.raises(f.ConfigurationError, match="bare host"):
        f.LoadBalancerAdapter(address, "m", port=9, preload_model=False)
