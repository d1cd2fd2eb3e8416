"""Lets an agent answer from documents, and checks what it cites."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from fairlib.core.config import Config
from fairlib.core.context import Context
from fairlib.core.events import CitationVerificationEvent
from fairlib.core.files import as_base64
from fairlib.core.grounding import CHECKS, GroundedContext, GroundedSource
from fairlib.core.interfaces.memory import AbstractRetriever
from fairlib.core.interfaces.module import Module, Services
from fairlib.core.message import Message
from fairlib.core.packs import ToolPack
from fairlib.core.sync import call_off_loop
from fairlib.core.tokens import estimate_tokens
from fairlib.memory.recall import with_note
from fairlib.planners.guardrails.grounding import GROUNDING_PROMPTS, frame_for
from fairlib.retrieval.citations import AbstractSourceLookup, CitationVerifier, attributed
from fairlib.retrieval.folder import FolderRetriever
from fairlib.retrieval.numbering import CITE_ONLY, GroundedContextBuilder, Numbering
from fairlib.retrieval.postgres.store import is_url
from fairlib.retrieval.support import Judge
from fairlib.toolkit.knowledge import NOTHING_FOUND, RAGQueryTool

_SEARCHES_FIRST, _SHOWN = "retrieval.searches_first", "retrieval.shown"
_AFTER_QUESTION = "retrieval.after_question"
_LONGEST_QUERY = 2_000


class RetrievalModule(Module):
    """Lets an agent answer from documents, and checks what it cites.

    `documents` is a path to ingest at the start, a retriever, or None for the default index. It may
    also be the `postgresql://` URL of an index, which then holds users' uploads too.

    With `search_first`, passages come with each question, and there is no search tool. That is the
    default for a model without native calls, and for a small one with no other tool. `judge` and
    `lookup` go to `CitationVerifier`.
    """

    prompts = MappingProxyType(
        {
            "cite_only": CITE_ONLY,
            **GROUNDING_PROMPTS,
            "small_talk": "To a mere greeting or thanks, reply in kind, without the documents.",
            "use_tool": "For questions that the user's documents may answer, search them first.",
        }
    )

    def __init__(
        self,
        documents: AbstractRetriever | str | Path | None = None,
        *,
        top_k: int | None = None,
        search_first: bool | None = None,
        judge: Judge | None = None,
        lookup: AbstractSourceLookup | None = None,
    ) -> None:
        self._documents = documents
        self._top_k = top_k
        self._search_first = search_first
        self._verifier = CitationVerifier(judge=judge)
        self._lookup = lookup

    def configure(self, config: Config, services: Services) -> None:
        given = self._documents
        if isinstance(given, str | Path) and is_url(given):
            given = FolderRetriever(None, config, str(given))
        elif given is None or isinstance(given, str | Path):
            given = FolderRetriever(given, config)
        self.retriever = given
        top_k = config.rag_system.retrieval.default_top_k if self._top_k is None else self._top_k
        self._tool = RAGQueryTool(
            self.retriever, top_k, grounder=GroundedContextBuilder(instruction="")
        )

    async def start(self) -> None:
        if isinstance(self.retriever, FolderRetriever) and self.retriever is not self._documents:
            await call_off_loop(self.retriever.update)

    async def export_user(self, user: str) -> Any:
        if isinstance(self.retriever, FolderRetriever):
            return {
                "uploads": as_base64(await call_off_loop(self.retriever.uploads.read_all, user))
            }
        return None

    async def erase_user(self, user: str) -> None:
        if isinstance(self.retriever, FolderRetriever):
            for name in await call_off_loop(self.retriever.uploads.names, user):
                await call_off_loop(self.retriever.uploads.delete, user, name)

    def tools(self) -> Sequence[ToolPack]:
        def wanted(ctx: Context[Any]) -> bool:
            return not ctx.notes.get(_SEARCHES_FIRST)

        return [ToolPack("documents", "", [self._tool], opens_when=wanted, searchable=False)]

    @contextlib.asynccontextmanager
    async def around_run(self, ctx: Context[Any]) -> AsyncIterator[None]:
        first = self._search_first
        if first is None:
            able = await ctx.model.aget_model_capabilities()
            first = not able.tool_calling or (able.small and set(ctx.tools) <= {self._tool.name})
        ctx.notes[_SEARCHES_FIRST] = first
        yield
        last = ctx.messages[-1:]
        if last and last[0].role == "assistant" and not last[0].tool_calls:
            context = GroundedContext(Numbering.of(ctx).sources, "")
            report = await self._verifier.averify(last[0].content, context, lookup=self._lookup)
            if report.checks:  # so that a reopened conversation shows them too
                await ctx.asave_state(CHECKS, [asdict(check) for check in report.checks])
            ctx.emit(CitationVerificationEvent, report=report)

    def instructions(self, ctx: Context[Any]) -> str | None:
        if ctx.notes.get(_SEARCHES_FIRST):
            return None
        slots = ("use_tool", "cite_only", "small_talk")
        return " ".join(ctx.prompt(self.name, slot) for slot in slots)

    async def on_context(self, messages: list[Message], ctx: Context[Any]) -> list[Message] | None:
        async def search(query: str) -> list[GroundedSource]:
            shown = list(await self._tool.search(query[-_LONGEST_QUERY:], ctx))
            window = await ctx.awindow()
            while window and len(shown) > 1 and _tokens(shown) > window // 2:
                shown.pop()
            return shown

        async def passages(question: str) -> str:
            prompt = functools.partial(ctx.prompt, self.name)
            if (await ctx.model.aget_model_capabilities()).small:
                earlier = "".join([m.typed for m in messages if m.is_question][-2:-1])
                frame = await frame_for(question, earlier, search, prompt, ctx)
                before, ctx.notes[_AFTER_QUESTION], ctx.notes[_SHOWN] = frame
                return before
            ctx.notes[_SHOWN] = shown = await search(question)
            grounder = GroundedContextBuilder(instruction=prompt("cite_only"))
            note = grounder.context_of(shown).prompt_block if shown else NOTHING_FOUND
            return f"{note} {prompt('small_talk')}"

        first = ctx.notes.get(_SEARCHES_FIRST)
        noted = await with_note(messages, ctx, self, passages) if first else None
        if noted and (after := ctx.notes.get(_AFTER_QUESTION)):
            at = max(index for index, message in enumerate(noted) if message.is_question)
            noted[at] = replace(noted[at], content=f"{noted[at].content}\n\n{after}")
        return noted

    def on_output(self, text: str, ctx: Context[Any]) -> str | None:
        """Add citation markers to an answer that has none, since small models seldom write them."""
        return attributed(text, ctx.notes.get(_SHOWN, ())) if ctx.output in (None, str) else None


def _tokens(sources: Sequence[GroundedSource]) -> int:
    return sum(estimate_tokens(source.place + source.content) for source in sources)
