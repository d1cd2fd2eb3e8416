"""The functions that a program can give an agent. Each may be sync or async."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from fairlib.core.context import Context
from fairlib.core.types import ApprovalRequest, Verdict

Answer = bool | Literal["always", "never"]
Approver = Callable[[ApprovalRequest], Answer | Awaitable[Answer]]
Asker = Callable[[str], str | Awaitable[str]]
_Judged = Verdict | Awaitable[Verdict]
Validator = Callable[[Any], _Judged] | Callable[[Any, Context[Any]], _Judged]
Instructions = str | Callable[[Context[Any]], str | Awaitable[str]]
