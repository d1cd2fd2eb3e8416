"""Separates the reasoning that a server left in a reply's text from the answer."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from fairlib.core.message import Message


@dataclass(frozen=True)
class _Block:
    """Text up to one of `closings`. Without any, the opening is a mark that stands alone."""

    closings: tuple[str, ...] = ()
    is_reasoning: bool = True


_TAGS = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
_FINAL = "<|channel|>final<|message|>"
_HARMONY_ANSWER = _Block(("<|return|>", "<|end|>"), is_reasoning=False)
_PAIRS = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<|start_thinking|>": "<|end_thinking|>",  # Command
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
# By their openings, in lower case.
_BLOCKS = {
    **{opening: _Block((closing,)) for opening, closing in _PAIRS.items()},
    **dict.fromkeys(_PAIRS.values(), _Block()),
    **{f"<{tag}{end}": _Block() for tag in _TAGS for end in ("/>", " />")},
    "<|start|>assistant": _Block(),
    "<|channel|>analysis<|message|>": _Block(("<|end|>",)),
    _FINAL: _HARMONY_ANSWER,
    "<|channel|>final <|constrain|>json<|message|>": _HARMONY_ANSWER,
    "<|channel|>commentary<|message|>": _HARMONY_ANSWER,
    "<|start_response|>": _Block(("<|end_response|>",), is_reasoning=False),
    "<|begin_of_solution|>": _Block(("<|end_of_solution|>",), is_reasoning=False),
}
_FIRST_CHARACTERS = tuple({opening[0] for opening in _BLOCKS})
_LONGEST = max(map(len, _BLOCKS))
_ANY_CLOSING = re.compile(
    "|".join([*map(re.escape, _PAIRS.values()), r"<\|end\|>(?=<\|start\|>assistant)"]), re.I
)
# Harmony, from a server that strips its marks.
_STRIPPED = re.compile(r"(?:analysis(.*?))?assistant(?:final|(?=commentary to=))", re.S)
_FENCE = re.compile(r"^[ \t]*(`{3,}(?![^\n]*`)|~{3,})", re.M)


def unsettled(text: str, markers: Iterable[str]) -> int:
    """How many characters at the end of `text` could be the start of a marker."""
    return max(
        (n for marker in markers for n in range(1, len(marker)) if text.endswith(marker[:n])),
        default=0,
    )


def is_in_code(text: str, position: int) -> bool:
    """Whether Markdown shows this place as code, or as a quotation."""
    line_start = text.rfind("\n", 0, position) + 1
    line, fence = text[line_start:position], ""
    for mark in _FENCE.findall(text, 0, line_start):
        fence = mark if not fence else "" if mark.startswith(fence) else fence
    return bool(fence) or line.lstrip().startswith(">") or len(re.findall("`+", line)) % 2 == 1


class ReasoningSplitter:
    """Separates the leading blocks of reasoning from the answer, however the text is chunked."""

    def __init__(self) -> None:
        self._held = ""
        self._block: _Block | None = None
        self._after_mark = False
        self._is_plain = False

    def feed(self, text: str, *, last: bool) -> tuple[str, str]:
        """The answer and the reasoning that are now certain."""
        if self._is_plain:
            return text, ""
        self._held += text
        parts = {False: "", True: ""}
        while self._block or self._open(last):
            assert self._block is not None
            kind, closings = self._block.is_reasoning, self._block.closings
            if found := re.search("|".join(map(re.escape, closings)), self._held, re.I):
                parts[kind] += self._held[: found.start()]
                self._held, self._block = self._held[found.end() :], None
                continue
            held = 0 if last else unsettled(self._held[-_LONGEST:].lower(), closings)
            sure = len(self._held) - held
            parts[kind] += self._held[:sure]
            self._held = self._held[sure:]
            break
        if self._is_plain:
            parts[False] += self._held
        return parts[False], parts[True]

    def _open(self, last: bool) -> bool:
        """Enter the block that comes next, if one does."""
        rest = self._held.lstrip()
        head = rest[:_LONGEST].lower()
        while head.startswith(_FIRST_CHARACTERS) and (
            opening := next(filter(head.startswith, _BLOCKS), None)
        ):
            self._after_mark, self._held = True, rest[len(opening) :]
            if _BLOCKS[opening].closings:
                self._block = _BLOCKS[opening]
                return True
            rest = self._held.lstrip()
            head = rest[:_LONGEST].lower()
        if self._after_mark:
            self._held = rest
        self._is_plain = last or not any(opening.startswith(head) for opening in _BLOCKS)
        return False


def without_unopened_reasoning(reply: Message) -> Message:
    """Some templates open the block in the prompt, so that only its end is in the reply."""
    text = reply.content
    if stripped := _STRIPPED.match(text):
        reasoning = reply.reasoning or (stripped[1] or "").strip() or None
        return replace(reply, content=text[stripped.end() :], reasoning=reasoning)
    closing = None if reply.reasoning else _ANY_CLOSING.search(text)
    if closing is None:
        return reply
    before, after = text[: closing.start()], text[closing.end() :]
    if any(opening in before.lower() for opening in (*_PAIRS, "<|channel|>")):
        return reply
    if is_in_code(text, closing.start()):
        return reply
    if before.endswith(" ") and (not after or after.startswith((" ", ".", ","))):
        return reply  # the tag is a word in a sentence
    if "{" in before and len(re.findall(r'(?<!\\)"', before[before.index("{") :])) % 2:
        return reply  # the tag is inside a JSON string
    answer, more = ReasoningSplitter().feed(after, last=True)
    return replace(reply, content=answer.lstrip(), reasoning=(before + more).strip() or None)
