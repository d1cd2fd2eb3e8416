import pytest

from fairlib import Agent, Config, ConfigurationError, MissingExtraError


def chosen(*model, **more):
    description = Agent(*model, **more).model.describe_config()
    return f"{description.provider}:{description.model_name}"


def test_a_key_then_ollama_then_the_embedded_model(monkeypatch, ollama_server, capsys):
    assert chosen(Config()) == "gguf:HuggingFaceTB/SmolLM3-3B"
    tags = {"models": [{"name": "nomic-embed-text"}, {"name": "qwen3:8b"}]}
    monkeypatch.setenv("OLLAMA_HOST", ollama_server(routes={"/api/tags": tags}).host)
    assert chosen(Config()) == "ollama:qwen3:8b"
    monkeypatch.setenv("OPENAI_API_KEY", "TESTKEY9")
    assert chosen(Config()) == "openai:gpt-6.2-sol"
    said = capsys.readouterr()
    assert said.out == "" and said.err.count("Choose another") == 3 and "TESTKEY9" not in said.err


def test_a_base_url_alone_takes_the_servers_model(chat_server):
    server = chat_server(routes={"/v1/models": {"data": [{"id": "served"}]}})
    assert chosen(base_url=server.url) == "openai:served"


def test_model_name_from_the_environment(monkeypatch, chat_server):
    monkeypatch.setenv("MODEL_NAME", "qwen3:8b")
    assert chosen(Config()) == "ollama:qwen3:8b"
    monkeypatch.setenv("OPENAI_BASE_URL", chat_server().url)
    assert chosen(Config()) == "openai:qwen3:8b"


def test_an_alias_brings_its_options(chat_server):
    server = chat_server("ok")
    alias = {
        "provider": "vllm",
        "model_name": "m",
        "temperature": 0.3,
        "kwargs": {"base_url": server.url},
    }
    Agent("tutor", config=Config(models={"tutor": alias})).run("go")
    assert server.requests[0]["temperature"] == 0.3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("olama:x", "Unknown provider 'olama'.*ollama"),
        ("openai_gtp4", "openai_gpt4"),
        ("ollama:", "No model"),
        ("", "Unknown model"),
    ],
)
def test_unknown_names(name, message):
    with pytest.raises(ConfigurationError, match=message):
        Agent(name)


def test_the_detected_model_is_named_once(capsys):
    from fairlib.models import resolve

    resolve._say_once.cache_clear()
    assert Agent().model is not Agent().model
    assert capsys.readouterr().err.count("Using gguf:HuggingFaceTB/SmolLM3-3B") == 1


def test_a_missing_extra(monkeypatch):
    monkeypatch.setattr("fairlib.core.errors.find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[local\]'"):
        Agent()


@pytest.mark.parametrize(
    "kwargs",
    [
        {"timeout": "30s"},
        {"options": 5},
        {"profile": {"context_window": "8k"}},
        {"hots": 1},
        {"host": "http://[::1"},
    ],
)
def test_bad_kwargs_of_an_alias(kwargs):
    config = Config(models={"a": {"provider": "ollama", "model_name": "m", "kwargs": kwargs}})
    with pytest.raises(ConfigurationError):
        Agent("a", config=config)
