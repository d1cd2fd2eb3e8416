"""Every error that fairlib raises on purpose. Each message names the cause and the cure."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from fairlib.core.message import Message, Usage
    from fairlib.core.types import ApprovalRequest

E = TypeVar("E", bound=StrEnum)


class FairlibError(Exception):
    """The root of every fairlib error."""


class ConfigurationError(FairlibError):
    """A setting, argument or definition that cannot work."""


class MissingExtraError(ConfigurationError, ImportError):
    """A feature whose optional packages are not installed."""


class InputError(FairlibError, ValueError):
    """A question, file or decision that cannot be accepted. Nothing was recorded."""


class SessionConflictError(FairlibError):
    """Another writer has the session's lock, or a run tried to enter its own session."""


class StoreError(FairlibError):
    """A session's log cannot be read or written."""


class SessionNotFoundError(InputError, FileNotFoundError):
    """No session has this id."""


class NotPendingError(InputError):
    """A decision or a result for a call that does not wait for one, or no longer does."""


class ApprovalExpiredError(NotPendingError):
    """The time in which a request could be approved is over."""


class ApproverNotAllowedError(InputError):
    """A tool says who may approve its calls, and this person may not."""


class DuplicateJobError(InputError):
    """A queue has a job with this id already."""


class LeaseLostError(FairlibError):
    """A worker no longer holds the job that it claimed."""


class RunCancelledError(FairlibError):
    """The run was stopped by `cancel()`."""


class RunInterruptedError(RunCancelledError):
    """The run was suspended, or its process died. It can be resumed."""


class BudgetScope(StrEnum):
    """Which ceiling of a `CostBudget` was reached."""

    SESSION = auto()
    DAY = auto()
    TOTAL = auto()


class BudgetExceededError(FairlibError):
    """A request would pass a ceiling of a `CostBudget`, or its price is unknown.

    `observed` dollars of `limit` are spent, and the request needs `estimate` more.
    """

    def __init__(
        self,
        message: str,
        *,
        scope: BudgetScope | None = None,
        limit: float | None = None,
        observed: float | None = None,
        estimate: float | None = None,
    ) -> None:
        super().__init__(message)
        self.scope = scope
        self.limit = limit
        self.observed = observed
        self.estimate = estimate


class UserLimitError(BudgetExceededError):
    """A user has reached one of their `UserLimits`, until `retry_after` seconds from now."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DegradedResponse(FairlibError):
    """A model or its provider failed. `kind` says how."""

    class Kind(StrEnum):
        """The cause of a model's failure. It decides whether the request is retried."""

        RATE_LIMIT = auto()
        TIMEOUT = auto()
        CONNECTION = auto()
        SERVER_ERROR = auto()
        AUTH = auto()
        QUOTA = auto()
        CONTEXT_LENGTH = auto()
        RESOURCE_EXHAUSTED = auto()
        CONTENT_FILTER = auto()
        NOT_FOUND = auto()
        UNSUPPORTED = auto()
        UNKNOWN = auto()

    def __init__(
        self,
        message: str,
        *,
        kind: Kind = Kind.UNKNOWN,
        provider: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.provider = provider
        self.retry_after = retry_after
        # What the provider billed for a reply that could not be used.
        self.usage: Usage | None = None
        # What the server said about trying again, if anything.
        self.should_retry: bool | None = None
        # The part of the request that the server named as one that it does not take.
        self.refused_feature: str | None = None

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed later."""
        kinds = self.Kind
        return self.kind in (kinds.RATE_LIMIT, kinds.TIMEOUT, kinds.CONNECTION, kinds.SERVER_ERROR)

    @property
    def should_compress(self) -> bool:
        """The prompt did not fit the window, or the memory of the machine that runs the model."""
        return self.kind in (self.Kind.CONTEXT_LENGTH, self.Kind.RESOURCE_EXHAUSTED)

    @classmethod
    def for_kind(
        cls,
        kind: Kind,
        message: str,
        *,
        provider: str | None = None,
        retry_after: float | None = None,
    ) -> DegradedResponse:
        """Make an error of this kind."""
        return cls(message, kind=kind, provider=provider, retry_after=retry_after)

    @classmethod
    def classify(cls, exc: BaseException, *, provider: str | None = None) -> DegradedResponse:
        """Sort any client's exception by its HTTP status, its type and its words."""
        if isinstance(exc, DegradedResponse):
            return exc
        status = getattr(exc, "status_code", None) or getattr(
            getattr(exc, "response", None), "status_code", None
        )
        ancestry = " ".join(base.__name__ for base in type(exc).__mro__)
        if "Timeout" in ancestry:
            kind = cls.Kind.TIMEOUT
        elif "Connect" in ancestry or "TransportError" in ancestry:
            kind = cls.Kind.CONNECTION
        else:
            kind = cls.kind_of(status if isinstance(status, int) else None, str(exc))
        wait = getattr(exc, "retry_after", None)
        wait = wait if isinstance(wait, int | float) and wait >= 0 else None
        return cls(describe(exc), kind=kind, provider=provider, retry_after=wait)

    @classmethod
    def kind_of(cls, status: int | None, text: str) -> Kind:
        """The kind of failure that a status and an error body stand for."""
        text = text.lower()
        if status == 402 or any(phrase in text for phrase in _NO_CREDIT_PHRASES):
            return cls.Kind.QUOTA
        # A request above the tokens-per-minute limit comes as a rate limit, but waiting cannot
        # help.
        if status == 413 or "request too large" in text or "request_too_large" in text:
            return cls.Kind.CONTEXT_LENGTH
        if status == 429 or "rate limit" in text or "rate_limit" in text:
            return cls.Kind.RATE_LIMIT
        if any(phrase in text for phrase in _OVERFLOW_PHRASES):
            return cls.Kind.CONTEXT_LENGTH
        if status == 400 and '"content_filter"' in text:
            return cls.Kind.CONTENT_FILTER
        if status in (404, 410) or any(phrase in text for phrase in _NO_MODEL_PHRASES):
            return cls.Kind.NOT_FOUND
        if status in (401, 403) or any(phrase in text for phrase in _BAD_KEY_PHRASES):
            return cls.Kind.AUTH
        if status in (408, 504):
            return cls.Kind.TIMEOUT
        # Groq answers 400 when the model writes a call badly, which another try may mend.
        transient = (status and status >= 500) or "tool_use_failed" in text
        return cls.Kind.SERVER_ERROR if transient else cls.Kind.UNKNOWN


class UnreadableAttachmentError(DegradedResponse, ConfigurationError):
    """The model cannot read an attached image or PDF. A fallback model may."""


# The providers' own codes and fixed messages.
_NO_CREDIT_PHRASES = (
    *("insufficient_quota", "billing_hard_limit", "billing_not_active"),  # OpenAI
    *("credit balance is too low", "billing_error", "api usage limits"),  # Anthropic
    *("perdayperproject", "billing_disabled", "spending cap"),  # Google
    *("servicequotaexceeded", "too many tokens per day"),  # Bedrock
    *("key limit exceeded", "budget_exceeded"),  # OpenRouter, LiteLLM
)
_BAD_KEY_PHRASES = ("api key not valid", "api_key_invalid", "api key expired")
_NO_MODEL_PHRASES = (
    *("model_not_found", "model_decommissioned", "deploymentnotfound"),  # OpenAI, Groq, Azure
    *("model identifier is invalid", "access to the model", "on-demand throughput"),  # Bedrock
    *("invalid_model", "model not exist"),  # Mistral, DeepSeek
    *("not a valid model id", "invalid model name"),  # OpenRouter, LiteLLM
)
_OVERFLOW_PHRASES = (
    "maximum model length",
    "max_model_len",
    "input is too long",
    "too many input tokens",
    "context length",
    "context_length",
    "context window",
    "context size",
    "prompt is too long",
    "prompt too long",
    "maximum number of tokens allowed",
)


class PlannerParseError(FairlibError):
    """A reply that is neither a usable call nor an answer."""

    def __init__(self, message: str, raw_output: str = "") -> None:
        super().__init__(message)
        self.raw_output = raw_output
        self.usage: Usage | None = None


class MaxStepsExceeded(FairlibError):
    """The run ended without an answer. `messages` holds the work done so far."""

    def __init__(
        self, message: str, messages: Sequence[Message] = (), max_steps: int | None = None
    ) -> None:
        super().__init__(message)
        self.messages = self.partial_history = list(messages)
        self.max_steps = max_steps


class LoopGuardError(MaxStepsExceeded):
    """The model kept repeating the same calls for the same results, after a warning."""


class ValidatorRejectedError(FairlibError):
    """No answer passed the validator, or fitted the output type."""

    def __init__(self, attempt_count: int, last_feedback: str, last_response: str = "") -> None:
        super().__init__(f"No acceptable answer in {attempt_count} attempts: {last_feedback}")
        self.attempt_count = attempt_count
        self.last_feedback = last_feedback
        self.last_response = last_response


class ApprovalRequired(FairlibError):
    """The run is paused. Call `session.decide()` for each request, then `session.resume()`."""

    def __init__(self, requests: Sequence[ApprovalRequest], session: Any = None) -> None:
        names = ", ".join(request.tool_name for request in requests)
        super().__init__(
            f"Waiting for the result of {names}: provide it, and resume the run."
            if requests and all(request.kind == "result" for request in requests)
            else f"Waiting for approval of {names}: pass Agent(approver=...), or catch "
            "ApprovalRequired and call its session's decide() and resume()."
        )
        self.requests = list(requests)
        self.session = session


class ToolError(FairlibError):
    """A tool call failed. Raise it in a tool to tell the model why. Programs can test `code`."""

    code = "tool_failed"

    def __init__(self, message: str, *, code: str | None = None, tool_name: str = "") -> None:
        super().__init__(message)
        self.code = code or self.code
        self.tool_name = tool_name


class ToolNotFoundError(ToolError, LookupError):
    """No tool has this name."""

    code = "unknown_tool"


class EgressDeniedError(ToolError):
    """A host or an address that may not be reached."""

    code = "egress_denied"


class SandboxError(ToolError):
    """There is no sandbox, or it could not start the program."""

    code = "no_sandbox"


class HookVetoError(ToolError):
    """A hook stopped a call, or a request to the model."""

    code = "denied"


class MCPError(ToolError):
    """An MCP server cannot be reached, or a call to it failed."""


class ToolInputValidationError(ToolError):
    """A call's arguments do not fit the tool's parameters."""

    code = "invalid_arguments"

    def __init__(self, message: str, schema_hint: str = "") -> None:
        super().__init__(message)
        self.schema_hint = schema_hint


def describe(exc: BaseException) -> str:
    """A description of any exception. It is never empty."""
    if isinstance(exc, FairlibError):
        return str(exc)
    return f"{type(exc).__name__}: {exc}" if str(exc) else type(exc).__name__


def rebuild_error(type_name: str | None, description: str) -> Exception:
    """An error of another process, from its type's name and what `describe` said of it."""
    kind = globals().get(type_name or "FairlibError")
    if not (isinstance(kind, type) and issubclass(kind, FairlibError)):
        if description.partition(":")[0] == type_name:  # it was not one of ours
            foreign: type[Exception] = type(type_name, (Exception,), {})
            return foreign(description.partition(": ")[2])
        kind = FairlibError
    # The other constructors need more than a message.
    is_plain = kind.__init__ is FairlibError.__init__ or kind in (
        DegradedResponse,
        MaxStepsExceeded,
        LoopGuardError,
        PlannerParseError,
        UserLimitError,
    )
    return (kind if is_plain else FairlibError)(description)


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(wrong).lower(), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Known: {', '.join(names) or 'none'}."


def member_named(kind: type[E], name: str) -> E:
    try:
        return kind(name)
    except ValueError:
        known = [member.value for member in kind]
        raise InputError(f"{name!r} is no {kind.__name__}. {suggestion(name, known)}") from None


@contextlib.contextmanager
def as_store_error(what: object, *kinds: type[Exception], cure: str = "") -> Iterator[None]:
    """Turn an `OSError`, or an error of one of `kinds`, into a `StoreError` that names `what`."""
    kinds = (OSError, *kinds)
    try:
        yield
    except kinds as error:
        raise StoreError(f"Cannot use {what}: {error}. {cure}".strip()) from None


def require_extra(extra: str, feature: str, *packages: str) -> None:
    if any(find_spec(package) is None for package in packages):
        raise MissingExtraError(
            f"{feature} needs the {extra!r} extra: run `pip install '.[{extra}]'` in the checkout, "
            f"or `pip install 'fair-agents[{extra}] @ git+<repository URL>'`."
        )
