"""Credentials that change: a function that gives the key, and each cloud's own library."""

from __future__ import annotations

import functools
import inspect
import logging
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any

import httpx2

from fairlib.core.config_sources import variables
from fairlib.core.errors import require_extra
from fairlib.core.sync import call_off_loop, maybe_await

Key = str | Callable[[], str | Awaitable[str]]

_AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_TOKEN_SECONDS = 30


def key_headers(key: str, header: str | None) -> dict[str, str]:
    if not key:
        return {}
    return {header: key} if header else {"authorization": f"Bearer {key}"}


class Credentials(ABC):
    """Asked anew for each request."""

    # What to do when there are none, or the provider refuses them.
    advice: str

    @abstractmethod
    async def headers_for(self, request: httpx2.Request) -> dict[str, str]: ...


class KeyFunction(Credentials):
    advice = "Check the function that gives api_key."

    def __init__(self, function: Callable[[], Any], header: str | None) -> None:
        self._function = function
        self._header = header

    async def headers_for(self, request: httpx2.Request) -> dict[str, str]:
        is_async = inspect.iscoroutinefunction(self._function)
        key = await maybe_await(
            self._function() if is_async else await call_off_loop(self._function)
        )
        key = key.strip() if isinstance(key, str) else ""
        if not (key and key.isascii() and key.isprintable()):
            raise ValueError("it gave no key")
        return key_headers(key, self._header)


class _CloudCredentials(Credentials):
    """The libraries block while they refresh, and requests that come together need one refresh."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def headers_for(self, request: httpx2.Request) -> dict[str, str]:
        def locked() -> dict[str, str]:
            with self._lock:
                return self._headers_for(request)

        return dict(await call_off_loop(locked))

    @abstractmethod
    def _headers_for(self, request: httpx2.Request) -> dict[str, str]: ...


class AzureCredentials(_CloudCredentials):
    advice = "Set AZURE_OPENAI_API_KEY, or sign in with `az login`."

    def __init__(self) -> None:
        require_extra("azure", "Azure without AZURE_OPENAI_API_KEY", "azure", "azure.identity")
        super().__init__()

    @functools.cached_property
    def _token(self) -> Callable[[], str]:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        # Or a failed sign-in prints a page, though the program has asked for no logs.
        logging.getLogger("azure.identity").addHandler(logging.NullHandler())
        token: Callable[[], str] = get_bearer_token_provider(DefaultAzureCredential(), _AZURE_SCOPE)
        return token

    def _headers_for(self, request: httpx2.Request) -> dict[str, str]:
        return key_headers(self._token(), None)


class GoogleCredentials(_CloudCredentials):
    advice = (
        "Sign in with `gcloud auth application-default login`, or set "
        "GOOGLE_APPLICATION_CREDENTIALS, for an account with the Vertex AI User role."
    )

    def __init__(self) -> None:
        require_extra("vertex", "Vertex AI", "google", "google.auth", "requests")
        super().__init__()
        self._file = variables().get("GOOGLE_APPLICATION_CREDENTIALS")

    @functools.cached_property
    def _found(self) -> tuple[Any, str | None]:
        import google.auth

        found: tuple[Any, str | None]
        if self._file and "GOOGLE_APPLICATION_CREDENTIALS" not in os.environ:  # from .env
            found = google.auth.load_credentials_from_file(self._file, _GOOGLE_SCOPES)
        else:
            found = google.auth.default(_GOOGLE_SCOPES)
        return found

    async def project(self) -> str | None:
        credentials, project = await call_off_loop(lambda: self._found)
        return str(project or credentials.quota_project_id or "") or None

    def _headers_for(self, request: httpx2.Request) -> dict[str, str]:
        from google.auth.transport.requests import Request

        credentials = self._found[0]
        if not credentials.valid:
            credentials.refresh(functools.partial(Request(), timeout=_TOKEN_SECONDS))
        headers: dict[str, str] = {}
        credentials.apply(headers)
        return headers


def aws_session() -> Any:
    """The library reads the environment itself, but not `.env`."""
    import botocore.session

    given = variables()
    session = botocore.session.Session()
    if "AWS_PROFILE" not in os.environ and (profile := given.get("AWS_PROFILE")):
        session.set_config_variable("profile", profile)
    if "AWS_ACCESS_KEY_ID" not in os.environ and (key := given.get("AWS_ACCESS_KEY_ID")):
        secret, token = given.get("AWS_SECRET_ACCESS_KEY"), given.get("AWS_SESSION_TOKEN")
        session.set_credentials(key, secret, token)
    return session


class AwsCredentials(_CloudCredentials):
    advice = (
        "Sign in with `aws sso login` or `aws configure`, or set AWS_BEARER_TOKEN_BEDROCK, "
        "for an identity that may use bedrock:InvokeModel."
    )

    def __init__(self, region: str) -> None:
        super().__init__()
        self._region = region
        self._session = aws_session()

    def _headers_for(self, request: httpx2.Request) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import NoCredentialsError

        credentials = self._session.get_credentials()
        if credentials is None:
            raise NoCredentialsError
        signed = AWSRequest(request.method, str(request.url), data=request.content)
        SigV4Auth(credentials.get_frozen_credentials(), "bedrock", self._region).add_auth(signed)
        return dict(signed.headers)
