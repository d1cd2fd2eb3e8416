"""An agent's tools, and which of them a session can see now."""

from __future__ import annotations

import asyncio
import contextlib
import fnmatch
import itertools
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fairlib.core.config import Config
from fairlib.core.context import OPEN_PACKS, Context
from fairlib.core.errors import ConfigurationError, FairlibError
from fairlib.core.guard_settings import Permissions
from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.packs import ToolPack
from fairlib.core.tokens import prompt_size
from fairlib.runtime.tool_index import ToolIndex
from fairlib.tools.function import FunctionTool, as_tool
from fairlib.tools.registry import ToolLike, ToolRegistry

SEARCH = "search_tools"
# The ranking is rough, and a model chooses better, so a search opens as many tools as fit in this.
_TOKENS_PER_SEARCH = 3_000
_SEARCHES_PER_WINDOW = 8
_FEWEST_OPENED = 3
# Those that do not fit are only named, which costs few tokens and gives the model a second chance.
_NAMED_PER_SEARCH = 60
# The best of a search outlast the next searches. They are all that a small model can choose among.
_BEST_PER_SEARCH = 8
_SEARCHES_KEPT = 3
# The module states that list the best tools of a session's searches, newest first, and the other
# tools that its last search opened.
_FOUND_TOOLS, _RUNNERS_UP = "found_tools", "found_tools.runners_up"
_STEM_LENGTH = 5

Arrange = Callable[[list[AbstractTool]], Sequence[AbstractTool | ToolPack]]


@dataclass(frozen=True)
class _Pack:
    given: ToolPack
    names: frozenset[str]
    words: frozenset[str]


class LiveTools(list[AbstractTool]):
    """A registry's tools as they are now. An agent that is given these follows its changes.

    `arrange` may put them in packs.
    """

    def __init__(self, source: AbstractToolRegistry, arrange: Arrange = list) -> None:
        super().__init__(source.get_all_tools().values())
        self.source, self.arrange = source, arrange


class _Registry(ToolRegistry):
    def __init__(self, current: Callable[[], dict[str, AbstractTool]]) -> None:
        super().__init__()
        self._current = current

    def get_all_tools(self) -> dict[str, AbstractTool]:
        return self._current()


class Toolbox:
    """A tool that is disabled, or that the persona may not use, is never in `registry`."""

    def __init__(self, config: Config, permissions: Permissions) -> None:
        self._index = ToolIndex(config if config.tools.search_by_meaning else None)
        self.registry: ToolRegistry = _Registry(self._current_tools)
        self._live: dict[str, LiveTools] = {}
        self._changing = threading.RLock()
        self._settings = config.tools
        self._permissions = permissions
        self._packs: dict[str, _Pack] = {}
        self._owned: dict[str, tuple[list[str], list[str]]] = {}

    def _current_tools(self) -> dict[str, AbstractTool]:
        with self._changing:
            live, self._live = self._live, {}  # `_put` reads the registry too
            try:
                for owner, known in live.items():
                    if (current := LiveTools(known.source, known.arrange)) != known:
                        live[owner] = current
                        self._put(owner, known.arrange(self._with_free_names(owner, current)))
            finally:
                self._live = live
            return ToolRegistry.get_all_tools(self.registry)

    def _with_free_names(self, owner: str, tools: LiveTools) -> list[AbstractTool]:
        taken = self.registry.get_all_tools().keys() - self._owned[owner][0]
        for name in taken.intersection(tool.name for tool in tools):
            warnings.warn(f"A new tool is left out: the name {name!r} is taken.", stacklevel=2)
        return [tool for tool in tools if tool.name not in taken]

    def put(self, owner: str, items: Iterable[ToolLike | ToolPack]) -> None:
        """Set the tools and packs of one owner, in place of those it had."""
        with self._changing:
            self._live.pop(owner, None)
            self._put(owner, items.arrange(items) if isinstance(items, LiveTools) else items)
            if isinstance(items, LiveTools):
                self._live[owner] = items

    def _put(self, owner: str, items: Iterable[ToolLike | ToolPack]) -> None:
        tools, packs = self._owned.pop(owner, ([], []))
        for name in tools:
            self.registry.remove_tool(name)
        for name in packs:
            del self._packs[name]
        tools, packs = self._owned[owner] = [], []
        for item in items:
            given = item.tools if isinstance(item, ToolPack) else [item]
            made = [tool for tool in map(as_tool, given) if self.permits(tool)]
            for tool in made:
                self.registry.register_tool(tool)
                tools.append(tool.name)
            if isinstance(item, ToolPack) and made:
                if item.name in self._packs:
                    raise ConfigurationError(f"Two packs are named {item.name!r}: rename one.")
                about = [item.name, item.description, *item.keywords]
                about += [f"{tool.name} {tool.description}" for tool in made]
                names = frozenset(tool.name for tool in made)
                self._packs[item.name] = _Pack(item, names, _stems(" ".join(about)))
                packs.append(item.name)
        if owner != SEARCH:
            self._put(SEARCH, self._search_tools())

    def _search_tools(self) -> list[AbstractTool]:
        if not (topics := ", ".join(self._searchable())):
            return []
        about = f"Find and open more tools, by what you need to do. There are: {topics}."
        return [FunctionTool(self._search, name=SEARCH, description=about, effect="read_only")]

    def owned_by(self, owner: str) -> tuple[list[AbstractTool], list[str]]:
        """Its tools that are in no pack, and the names of its packs."""
        tools = self.registry.get_all_tools()
        names, packs = self._owned[owner]
        packed = {name for pack in packs for name in self._packs[pack].names}
        return [tools[name] for name in names if name not in packed], list(packs)

    def _searchable(self) -> dict[str, _Pack]:
        return {name: pack for name, pack in self._packs.items() if pack.given.searchable}

    def permits(self, tool: AbstractTool) -> bool:
        def among(patterns: Sequence[str]) -> bool:
            return any(fnmatch.fnmatchcase(getattr(tool, "name", ""), p) for p in patterns)

        allowed = self._permissions.tools
        if among(self._settings.disabled) or not (allowed is None or among([*allowed, SEARCH])):
            return False
        return not self._permissions.read_only or tool.side_effect in ("read_only", "external_read")

    def hidden(self, ctx: Context[Any], question: str) -> frozenset[str]:
        """The tools of closed packs. Where too many would show, the packs opened first close."""
        if self._live:
            self._current_tools()  # their packs may have changed
        if not self._packs:
            return frozenset()
        packs, asked = self._packs, _stems(question)
        shown = {n for n, p in packs.items() if p.given.opens_when and p.given.opens_when(ctx)}
        by_task = [n for n, p in packs.items() if any(_stems(k) <= asked for k in p.given.keywords)]
        opened = [name for name in ctx.state(OPEN_PACKS) or () if name in self._searchable()]
        closed = sum(len(pack.names) for name, pack in packs.items() if name not in shown)
        room = self._settings.max_visible - (len(self.registry.get_all_tools()) - closed)
        for name in dict.fromkeys([*opened[-1:], *by_task, *reversed(opened)]):
            if name not in shown and (
                len(packs[name].names) <= room or name in (*opened[-1:], *by_task[:1])
            ):
                shown.add(name)
                room -= len(packs[name].names)
        hidden = {tool for n, pack in packs.items() if n not in shown for tool in pack.names}
        hidden -= {*(ctx.state(_FOUND_TOOLS) or ()), *(ctx.state(_RUNNERS_UP) or ())}
        return frozenset(hidden | {SEARCH} if shown.issuperset(self._searchable()) else hidden)

    async def _search(self, ctx: Context[Any], query: str) -> str:
        packs, tools = list(self._searchable().values()), self.registry.get_all_tools()
        single = {n: tools[n] for p in packs if p.given.one_by_one for n in sorted(p.names)}
        ranked = await self._index.search(single, query) if single else []
        ranked = ranked[:_NAMED_PER_SEARCH]
        found, runners_up = await _open(ctx, ranked, single) if ranked else ([], [])
        others = ranked[len(found) + len(runners_up) :]
        if best := _best_pack([pack for pack in packs if not pack.given.one_by_one], query):
            await ctx.aopen_pack(best.given.name)
            found += sorted(best.names)
        if not found:
            listed = "\n".join(f"{pack.given.name}: {pack.given.description}" for pack in packs)
            return f"Nothing matches. Search for one of these:\n{listed}"
        lines = {
            "You can now call": found,
            "Until your next search, also": runners_up,
            "If none fits, search for one of these by its name": others,
        }
        return "\n".join(f"{lead}: {', '.join(names)}." for lead, names in lines.items() if names)


async def _open(
    ctx: Context[Any], ranked: list[str], tools: dict[str, AbstractTool]
) -> tuple[list[str], list[str]]:
    """Open the tools that the prompt has room for. Return the best, and the runners-up."""
    tokens, is_small = _TOKENS_PER_SEARCH, False
    with contextlib.suppress(FairlibError):  # `dispatch` needs no model that can be reached
        if window := await ctx.awindow():
            tokens = min(tokens, window // _SEARCHES_PER_WINDOW)
        is_small = ctx.model.get_model_capabilities().small

    def within(names: list[str], room: int, fewest: int) -> list[str]:
        sizes = itertools.accumulate(prompt_size([], [tools[name].tool_spec]) for name in names)
        return names[: max(fewest, sum(size <= room for size in sizes))]

    opened = within(ranked, tokens, _FEWEST_OPENED)
    best, runners_up = opened[:_BEST_PER_SEARCH], [] if is_small else opened[_BEST_PER_SEARCH:]
    async with ctx.notes.setdefault(_FOUND_TOOLS, asyncio.Lock()):  # searches overlap
        called = {call.tool_name for each in ctx.messages for call in each.tool_calls or ()}
        in_use = [name for name in ctx.state(_RUNNERS_UP) or () if name in called]
        newest_first = dict.fromkeys([*best, *in_use, *(ctx.state(_FOUND_TOOLS) or ())])
        kept = [name for name in newest_first if name in tools][: _SEARCHES_KEPT * _BEST_PER_SEARCH]
        kept = within(kept, _SEARCHES_KEPT * tokens, _SEARCHES_KEPT * _FEWEST_OPENED)
        await ctx.asave_state(_FOUND_TOOLS, kept)
        await ctx.asave_state(_RUNNERS_UP, runners_up)
    return best, runners_up


def _best_pack(packs: Sequence[_Pack], query: str) -> _Pack | None:
    wanted = _stems(query)

    def fit(pack: _Pack) -> float:
        shared = wanted & pack.words
        rarity = sum(1 / sum(word in other.words for other in packs) for word in shared)
        return rarity + len(wanted & _stems(pack.given.name))

    return max(filter(fit, packs), key=fit, default=None)


def _stems(text: str) -> frozenset[str]:
    from fairlib.retrieval.keywords import unspaced_terms  # its patterns are slow to compile

    unspaced, rest = unspaced_terms(text.lower())
    words = re.findall(r"[^\W_]+", rest)
    return frozenset(unspaced).union(
        word.removesuffix("s")[:_STEM_LENGTH] for word in words if len(word) > 2 or word == rest
    )
