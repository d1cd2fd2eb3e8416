"""The model that each provider defaults to, and the models that their makers have retired."""

from __future__ import annotations

import re
from datetime import date

# In order of preference, for a user who has several keys and names no model.
DEFAULT_MODELS = {
    "openai": "gpt-6.2-sol",
    "openai-responses": "gpt-6.2-sol",
    "anthropic": "claude-opus-5-6",
    "gemini": "gemini-3.8-flash",
    "deepseek": "deepseek-flash",
    "mistral": "mistral-small-latest",
    "groq": "openai/gpt-oss-120b",
    "openrouter": "openai/gpt-6.1-sol",
}
# For a user who has no key and no server.
EMBEDDED_MODEL = "HuggingFaceTB/SmolLM3-3B"

_OPENAI, _SMALL_OPENAI = DEFAULT_MODELS["openai"], "gpt-6-luna"
_DATED = r"(-\d{4}-\d\d-\d\d|-\d{4})?"
# Whole names, the day of the shutdown where it is known, and the current model of the same kind.
# The first row that matches holds.
_RETIRED: dict[str, list[tuple[str, str | None, str]]] = {
    "openai": [
        (rf"gpt-5\.4-nano{_DATED}", "2027-04-01", _SMALL_OPENAI),
        (rf"gpt-5\.1{_DATED}", "2027-04-01", _OPENAI),
        (rf"gpt-5-(mini|nano){_DATED}", "2026-12-11", _SMALL_OPENAI),
        (rf"(gpt-5|o3){_DATED}", "2026-12-11", _OPENAI),
        (rf"(gpt-4\.1-nano|o[34]-mini){_DATED}", "2026-10-23", _SMALL_OPENAI),
        (rf"gpt-4o-2024-05-13|(o1|gpt-4-turbo){_DATED}|gpt-4(-0613)?", "2026-10-23", _OPENAI),
        (rf"gpt-4(\.1|o)-mini{_DATED}", "2027-01-14", _SMALL_OPENAI),
        (rf"gpt-4(\.1|o){_DATED}", "2027-01-14", _OPENAI),
        (r"gpt-3\.5-.*|o1-mini.*|codex-mini-latest|gpt-4o-mini-search-.*", None, _SMALL_OPENAI),
        (r"gpt-4-.*|o1-preview.*|gpt-4o-search-.*|chatgpt-4o-latest", None, _OPENAI),
        (r"gpt-5(\.[123])?-chat-latest|gpt-5\.1-codex", None, _OPENAI),
    ],
    "anthropic": [
        (r"claude-(instant.*|3-(5-)?haiku.*)", None, "claude-haiku-5-5"),
        (r"claude-([23]\b.*sonnet.*|2.*|sonnet-4-(0|2025\d+))", None, "claude-sonnet-5-6"),
        (r"claude-(3-opus.*|opus-4-([01]\b.*|2025\d+))", None, DEFAULT_MODELS["anthropic"]),
    ],
    "gemini": [
        (r"gemini-(1\.[05]|2\.0)-.*|gemini-2\.5-flash-preview.*", None, DEFAULT_MODELS["gemini"]),
        (r"gemini-pro|gemini-3-pro-preview", None, "gemini-3.1-pro-preview"),
    ],
    "deepseek": [(r"deepseek-(chat|reasoner)", "2026-07-24", DEFAULT_MODELS["deepseek"])],
    "mistral": [
        (r"mistral-tiny.*|(devstral|magistral)-small.*", None, DEFAULT_MODELS["mistral"]),
        (r"devstral-2512|magistral-medium.*", None, "mistral-medium-latest"),
    ],
    "groq": [(r"qwen/qwen3\.6-27b", None, "qwen/qwen3.8-27b")],
}
_SELLS_MODELS_OF = {
    "openai-responses": ("openai",),
    "azure-openai": ("openai",),
    "azure-responses": ("openai",),
    "vertex": ("gemini", "anthropic"),
}


def retirement_notice(provider: str, model_name: str) -> str | None:
    """What to tell a user who names this model, if its maker has retired it or said when."""
    name = model_name.lower().removeprefix("models/")
    for maker in _SELLS_MODELS_OF.get(provider, (provider,)):
        for pattern, day, successor in _RETIRED.get(maker, ()):
            if re.fullmatch(pattern, name):
                state = "is retired"
                if day:
                    is_over = date.fromisoformat(day) <= date.today()
                    state = f"{'was shut down' if is_over else 'shuts down'} on {day}"
                return f"{model_name} {state}: use {successor} in its place."
    return None
