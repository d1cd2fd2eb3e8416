"""The YAML between two `---` lines at the top of a Markdown file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import yaml

from fairlib.core.errors import InputError

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.M)
_LONGEST = 100_000
# A value that people type plainly, and that YAML would refuse or cut at a colon or a `#`.
_PLAIN_VALUE = re.compile(r"^([\w-]+)[ \t]*:[ \t\xa0]+([^\s\"'\[{|>#&].*(?:\n[ \t]+\S.*)*)", re.M)


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # a few of them can unfold to any size
            raise yaml.YAMLError
        return super().compose_node(parent, index)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def split_front_matter(text: str, prose: tuple[str, ...] = ()) -> tuple[dict[str, Any], str]:
    """The fields and the rest. The values of the keys in `prose` are read as they were typed."""
    opening = _OPENING.match(text)
    if opening is None:
        return {}, text
    closing = _CLOSING.search(text, opening.end(), opening.end() + _LONGEST)
    if closing is None:
        raise InputError("its front matter never closes: end it with a line of ---.")

    def as_typed(line: re.Match[str]) -> str:
        value = " ".join(line[2].split()).replace("'", "''")
        return f"{line[1]}: '{value}'" if line[1].lower() in prose else line[0]

    head = text[opening.end() : closing.start()].expandtabs(2)
    try:
        fields = yaml.load(_PLAIN_VALUE.sub(as_typed, head), _Loader) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        near = f" near line {mark.line + 2}" if mark else ""
        raise InputError(f"its front matter is not plain YAML{near}: quote the value.") from None
    if not isinstance(fields, dict):
        raise InputError("its front matter must hold `key: value` lines.")
    return {str(key): value for key, value in fields.items()}, text[closing.end() :]


def with_front_matter(fields: Mapping[str, Any], text: str) -> str:
    head = yaml.dump(dict(fields), Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1000)
    if len(head) >= _LONGEST - 10:
        raise InputError(f"A document's metadata may take {_LONGEST:,} characters here.")
    return f"---\n{head if fields else ''}---\n{text}"
