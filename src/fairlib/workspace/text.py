"""A file's bytes as text, and edits that leave every other byte as it was."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from fairlib.core.errors import ToolError
from fairlib.core.files import Encoding

MAX_EDITABLE_BYTES = 20 * 2**20
_NEWLINE = re.compile(r"\r\n|\n|\r")
_UNDECODED = re.compile("[\udc80-\udcff]")
_LINES_TO_COMPARE = 5_000


def readable(data: bytes) -> str | None:
    """To show, or None for a binary file."""
    encoding = Encoding.of(data)
    return data[len(encoding.mark) :].decode(encoding.codec, "replace") if encoding else None


def _newline_of(text: str) -> str | None:
    found = _NEWLINE.search(text)
    return found[0] if found else None


def _checked(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ToolError("The new text holds a broken character.") from None
    return text


def rewritten(old: bytes | None, content: str) -> bytes:
    """A file's new content, with the old one's mark and line endings, which a model never sees."""
    encoding = Encoding.of(old) if old else None
    if not (old and encoding):
        return _checked(content).encode()
    before = readable(old) or ""
    if "\ufffd" in content and "\ufffd".encode(encoding.codec) not in old and "\ufffd" in before:
        raise ToolError("The file is not UTF-8, so this would lose characters: use apply_patch.")
    if (
        encoding.codec == "utf-8"
        and not content.isascii()
        and _UNDECODED.search(encoding.decode(old))
    ):
        raise ToolError(
            "The file is not UTF-8, so only ASCII text can be written to it: use apply_patch. "
            "If the user wants it in UTF-8, delete it first."
        )
    if "\r" not in content:
        content = content.replace("\n", _newline_of(before) or "\n")
    return encoding.encode(_checked(content).removeprefix("\ufeff" if encoding.mark else ""))


def appended(old: bytes | None, content: str) -> bytes:
    """The file with further lines, in its own encoding and line endings."""
    if not old:
        return rewritten(None, content)
    if (encoding := Encoding.of(old)) is None:
        raise ToolError("It is not a text file.")
    before = readable(old) or ""
    ends_a_line = before.endswith(("\n", "\r"))
    if ends_a_line and not content.endswith("\n"):
        content += "\n"
    # A model cannot tell whether the last line has its ending, so one before its text is optional.
    content = ("" if ends_a_line else "\n") + content.removeprefix("\n")
    return old + rewritten(old, content).removeprefix(encoding.mark)


def patched(data: bytes, edits: Sequence[tuple[str, str]]) -> bytes:
    """Each old text must be there exactly once, with line endings of any kind."""
    encoding = Encoding.of(data)
    try:
        text = encoding.decode(data) if encoding else None
    except UnicodeDecodeError:
        text = None
    if encoding is None or text is None:
        raise ToolError("It is not a text file.")
    foreign = encoding.codec == "utf-8" and _UNDECODED.search(text)
    for number, (old, new) in enumerate(edits, 1):
        try:
            if foreign and not (old + new).isascii():
                raise ToolError("the file is not UTF-8, so only ASCII text in it can be edited")
            start, end = _place(text, old)
        except ToolError as error:
            raise ToolError(
                f"Nothing was changed. Edit {number} of {len(edits)}: {error}."
            ) from None
        newline = _newline_of(text[start:]) or _newline_of(text) or "\n"
        text = text[:start] + newline.join(_NEWLINE.split(_checked(new))) + text[end:]
    return encoding.encode(text)


def _place(text: str, old: str) -> tuple[int, int]:
    if not old:
        raise ToolError("its old text is empty. To create or replace a file, use write_files")
    lines = map(re.escape, _NEWLINE.split(old))
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n|\r(?!\n))".join(lines))
    first = pattern.search(text)
    if first is None:
        raise ToolError(f"its old text is not in the file{_nearest(text, old)}")
    if second := pattern.search(text, first.start() + 1):
        places = " and ".join(
            str(len(_NEWLINE.findall(text, 0, m.start())) + 1) for m in (first, second)
        )
        raise ToolError(f"its old text is there more than once, at lines {places}. Give more of it")
    return first.span()


def _nearest(text: str, old: str) -> str:
    lines = [line[:200] for line in text.splitlines()[:_LINES_TO_COMPARE]]
    absent = next((line for line in old.splitlines() if line not in text), "")[:200]
    near = difflib.get_close_matches(absent, lines, n=1) if absent else []
    hint = f". Line {lines.index(near[0]) + 1} is like it: {near[0]!r}" if near else ""
    if old.strip() and "".join(old.split()) in "".join(text.split()):
        return f". Only spaces, tabs or line breaks differ, perhaps at the ends of lines{hint}"
    return hint
