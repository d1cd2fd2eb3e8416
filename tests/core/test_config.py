from pathlib import Path

import pytest

from fairlib import Agent, Config, ConfigurationError, configure_settings, load_settings, settings
from fairlib.testing import ScriptedModel


def test_each_layer_wins_over_the_one_below(monkeypatch):
    assert Config().default_model is None
    Path("fair.yaml").write_text("default_model: yaml\nllm: {timeout: 7}")
    assert Config().default_model == "yaml"
    Path(".env").write_text("MODEL_NAME=dotenv")
    assert Config().default_model == "dotenv"
    monkeypatch.setenv("MODEL_NAME", "environment")
    assert Config().default_model == "environment"
    assert Config(default_model="argument").default_model == "argument"
    assert Config().llm.timeout == 7


def test_named_file_and_process_settings(monkeypatch):
    Path("other.yaml").write_text("models:\n  openai_gpt4: {temperature: 0.2}")
    assert load_settings("other.yaml").models["openai_gpt4"].temperature == 0.2
    assert settings.models["openai_gpt4"].temperature is None
    monkeypatch.setenv("FAIR_LLM_SETTINGS", "other.yaml")
    configure_settings()
    assert settings.models["openai_gpt4"].temperature == 0.2
    assert settings.models["openai_gpt4"].model_name == "gpt-6.2-sol"
    assert isinstance(settings, Config)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    Path("fair.yaml").write_bytes("LLM:\r\n  Timeout: 9\r\n\r\nstreaming:\r\n".encode(encoding))
    Path(".env").write_bytes('MODEL_NAME="ollama:x" \r\n'.encode("utf-8-sig"))
    assert (Config().llm.timeout, Config().default_model) == (9, "ollama:x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defualt_model: x", "'defualt_model'. Did you mean 'default_model'"),
        ("llm: {timout: 3}", "'llm.timout'. Did you mean 'timeout'"),
        ("models: {a: {provider: hf, modelname: x}}", "Did you mean 'model_name'"),
        ("limits: {max_input_char: 3}", "Did you mean 'max_input_chars'"),
        ("agent_prompts: {react_fromat: x}", "Did you mean 'react_format'"),
        ("llm: {timeout: soon}", "llm.timeout"),
        ("a: 1\nb: [", "line 2: broken YAML"),
        ("llm:\n\ttimeout: 3", "Indent with spaces"),
        ("```yaml\nllm: {}\n```", "code fence"),
        ("llm:\u00a0\n  timeout: 3", "no-break space"),
        ("llm: {}\nllm: {}", "line 2.*twice"),
        ("- a", "key: value"),
        ("[" * 5000, "nested too deep"),
    ],
)
def test_bad_settings_name_the_cause(text, message):
    Path("fair.yaml").write_text(text)
    with pytest.raises(ConfigurationError, match=message) as caught:
        Config()
    assert "\n" not in str(caught.value)


def test_a_missing_named_file_is_an_error():
    with pytest.raises(ConfigurationError, match="nowhere.yaml"):
        load_settings("nowhere.yaml")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("cache: {ttl: 3}", "cache"),
        ("limits: {budget: {day_usd_ceiling: 1}}", "limits.budget"),
        ("mcp: {auto_discover: true}", "mcp.auto_discover"),
        ("rag_system: {vector_store: {use_gpu: true}}", "rag_system.vector_store.use_gpu"),
    ],
)
def test_a_key_that_nothing_reads_is_refused(text, key):
    Path("fair.yaml").write_text(text)
    with pytest.raises(ConfigurationError, match=f"unknown setting '{key}'"):
        Config()


def test_keys_are_never_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "TESTKEY9")
    config = Config()
    assert config.api_keys.openai_api_key == "TESTKEY9"
    assert "TESTKEY9" not in f"{config!r} {config} {config.model_dump_json()}"
    for text in ("api_keys: {openai_api_key: 'TESTKEY9", "api_keys: {gemini_api_key: [TESTKEY9]}"):
        Path("fair.yaml").write_text(text)
        with pytest.raises(ConfigurationError) as caught:
            Config()
        assert "TESTKEY9" not in str(caught.value)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("ALL $schema", 'ALL {"type": "integer"}'),
        ({"default": "ANY", "scripted": "MINE"}, "MINE"),
        ({"default": "ANY", "other": "THEIRS"}, "ANY"),
    ],
)
def test_prompt_slots_for_all_models_or_one(override, expected):
    model = ScriptedModel(["1"])
    Agent(model, config=Config(agent_prompts={"output_format": override})).run("n?", output=int)
    assert model.requests[0].messages[0].content == expected
