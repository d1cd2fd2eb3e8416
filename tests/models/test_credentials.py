"""Each cloud's own library finds and refreshes credentials, here from servers of the test's."""

import datetime
import itertools
import json
import os
import sys
import time
from pathlib import Path

import pytest

from fairlib import Agent, BedrockAdapter, ConfigurationError, DegradedResponse, Message
from tests.clouds import AWS_SECRET
from tests.servers import Raw, Server, error

Kind = DegradedResponse.Kind
HI = [Message("user", "hi")]


class Tokens(Server):
    """Gives a new token each time. One that lasts for no time is asked for again."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.numbers = seconds, itertools.count(1)

    def respond(self, path, body, headers):
        token = {"access_token": f"token-{next(self.numbers)}", "token_type": "Bearer"}
        ends = {"expires_in": self.seconds, "expires_on": str(int(time.time()) + self.seconds)}
        return Raw(json.dumps({**token, **ends}).encode())


@pytest.fixture(params=[(3600, "token-1"), (1, "token-2")], ids=["fresh", "expired"])
def tokens(request):
    server = Tokens(request.param[0])
    server.second = f"Bearer {request.param[1]}"
    yield server
    server.close()


def test_vertex_signs_in_by_a_service_account(provider, tokens, monkeypatch):
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode()
    account = {"type": "service_account", "project_id": "shop-7", "private_key": text}
    account |= {"client_email": "a@shop.example", "token_uri": tokens.url}
    Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]).write_text(json.dumps(account))
    server = provider("vertex:claude", "ok", "ok")
    monkeypatch.setenv("GOOGLE_VERTEX_BASE_URL", server.host)
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "europe-west4")
    agent = Agent("vertex:claude-opus-4-5@20251101")
    assert (agent.run("go"), agent.run("go")) == ("ok", "ok")
    assert [h["authorization"] for h in server.headers] == ["Bearer token-1", tokens.second]
    assert server.paths[0].startswith("/v1/projects/shop-7/locations/europe-west4/")


@pytest.mark.parametrize("name", ["azure-openai", "azure-responses"])
def test_azure_signs_in_by_entra_id(provider, tokens, monkeypatch, name):
    server = provider(name, "ok", "ok")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.host)
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    monkeypatch.setenv("IDENTITY_ENDPOINT", tokens.url)  # as on App Service
    monkeypatch.setenv("IDENTITY_HEADER", "own")
    agent = Agent(f"{name}:mine")
    assert (agent.run("go"), agent.run("go")) == ("ok", "ok")
    first, second = (headers["authorization"] for headers in server.headers)
    assert first == "Bearer token-1" and (first == second) == (tokens.seconds > 1)
    assert "api-key" not in server.headers[0]


def test_bedrock_signs_with_a_profiles_refreshed_credentials(provider, monkeypatch):
    ends = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=2)).isoformat()
    given = {"Version": 1, "SecretAccessKey": AWS_SECRET, "SessionToken": "s", "Expiration": ends}
    script = f"import json, os; print(json.dumps({given!r} | {{'AccessKeyId': str(os.getpid())}}))"
    Path("keys.py").write_text(script)
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(
        f"[profile shop]\nregion = eu-west-1\ncredential_process = {sys.executable} -S keys.py\n"
    )
    server = provider("bedrock", "ok", "ok")
    monkeypatch.setenv("AWS_PROFILE", "shop")
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", server.host)
    agent = Agent("bedrock:us.amazon.nova-pro-v1:0")
    assert (agent.run("go"), agent.run("go")) == ("ok", "ok")
    assert len({headers["authorization"].split("/")[0] for headers in server.headers}) == 2


def test_bedrock_takes_its_region_from_an_arn(provider, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_SECRET)
    arn = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
    assert BedrockAdapter(model_name=arn).address.endswith("runtime.eu-west-1.amazonaws.com")
    server = provider("bedrock", "ok")
    assert Agent(f"bedrock:{arn}", base_url=server.host).run("go") == "ok"
    assert server.paths[0].endswith("profile%2Fabc/converse")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("bedrock:amazon.nova-pro-v1:0", "aws sso login"),
        ("vertex:gemini-3.8-flash", "gcloud auth"),
        ("azure-responses:mine", "az login"),
    ],
)
def test_missing_credentials_give_one_line(dead_host, monkeypatch, capsys, name, advice):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(DegradedResponse, match=advice) as caught:
        Agent(name, base_url=dead_host).run("go")
    assert caught.value.kind is Kind.AUTH and "\n" not in str(caught.value)
    assert capsys.readouterr().err == ""


def test_an_expired_session_is_not_quoted(provider, monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "AKID", "SECRET_ACCESS_KEY": AWS_SECRET}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "the-session")
    server = provider("bedrock", error(403, "The security token the-session is expired"))
    with pytest.raises(DegradedResponse, match=r"token \*\*\* is expired. Sign in"):
        server.adapter(api_key=None).invoke(HI)


@pytest.mark.parametrize("variable", ["AWS_REGION", "GOOGLE_CLOUD_LOCATION"])
def test_a_region_cannot_name_another_host(monkeypatch, variable):
    monkeypatch.setenv(variable, "x.example/")
    with pytest.raises(ConfigurationError, match="us-east-1|europe-west4"):
        Agent("bedrock:m" if variable == "AWS_REGION" else "vertex:m")


def test_a_key_function_may_be_async_and_its_failure_is_not_quoted(provider):
    async def key():
        return "async-key\n"

    def broken():
        raise RuntimeError("the vault says hunter2")

    server = provider("anthropic", "ok")
    server.adapter(api_key=key).invoke(HI)
    assert server.headers[0]["authorization"] == "Bearer async-key"
    for function in (broken, lambda: None, lambda: "two\nlines"):
        with pytest.raises(DegradedResponse, match="Check the function") as caught:
            server.adapter(api_key=function).invoke(HI)
        assert "hunter2" not in str(caught.value) and caught.value.__cause__ is None
