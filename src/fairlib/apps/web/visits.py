"""What the page does for one visitor, apart from how it looks."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairlib.agents.agent import Agent
from fairlib.apps.choice import Choice
from fairlib.apps.commands import Conversation, model_name
from fairlib.apps.presets import build_agent, module_names, offers
from fairlib.apps.runs import Runs, failure_of, going_in
from fairlib.apps.uploads import takes_uploads, uploads_of
from fairlib.apps.view import RunView, views_of
from fairlib.core.errors import FairlibError, InputError
from fairlib.core.sharing import sharing_among
from fairlib.core.sync import call_off_loop
from fairlib.security.masking import Masker

_MOST_AGENTS = 16
_SECONDS_BETWEEN_UPDATES = 0.05
_TRIGGER_LINES = 30


class Site:
    """With tokens it is `shared`: visitors then choose only among what it was started with.

    Nor can they leave out `safety`.
    """

    def __init__(self, choice: Choice, users: Collection[str]) -> None:
        self.choice = choice
        self.shared = shared = bool(users)
        self.first = build_agent(choice, stored=True)
        self.agents = {choice: self.first}
        limits = self.first.config.server
        self.runs = Runs(
            self.agents.values(), limits.max_runs, sharing_among(users, limits.writable_project)
        )
        self.masker = Masker(config=self.first.config)
        self.trigger_lines: deque[str] = deque(maxlen=_TRIGGER_LINES)
        self.model = choice.model or model_name(self.first)
        self.modules = module_names(choice, self.first.config)
        self.models_offered = (
            [self.model]
            if choice.agent
            else list(dict.fromkeys([self.model, *self.first.config.models]))
        )
        self.modules_offered = self.modules if shared or choice.agent else list(offers())
        self._building = threading.Lock()

    def agent_for(self, choice: Choice) -> Agent:
        with self._building:
            if choice not in self.agents:
                modules = module_names(choice, self.first.config)
                allowed = (
                    set(modules) <= set(self.modules)
                    and ("safety" in modules or "safety" not in self.modules)
                    and (choice.model or self.model) in self.models_offered
                )
                if (
                    self.choice.agent
                    or (self.shared and not allowed)
                    or len(self.agents) >= _MOST_AGENTS
                ):
                    raise InputError("This page does not offer that model or those modules.")
                same_model = (choice.model or self.model) == self.model
                plain = replace(
                    choice, store=None, base_url=None if same_model else choice.base_url
                )
                made = build_agent(plain, model=self.first.model if same_model else None)
                made.use_store(self.first.store)
                self.agents[choice] = made
            return self.agents[choice]

    def visit(self, user: str | None) -> Visit:
        session = self.first.session(user=user)
        return Visit(
            self, Conversation(self.choice, self.agent_for, self.first, session, shared=self.shared)
        )


@dataclass
class Visit:
    """Its methods yield whenever there is something new to show."""

    site: Site
    conversation: Conversation
    views: list[RunView] = field(default_factory=list)

    @property
    def latest(self) -> RunView:
        """The newest turn that the agent had."""
        return next(
            (t for t in reversed(self.views) if t.calls or t.pieces or t.pending), RunView("")
        )

    def say(self, notice: str, question: str = "") -> None:
        self.views.append(RunView(question, notice=notice))

    def _fail(self, view: RunView, error: BaseException) -> None:
        view.fail(error, self.site.masker, shared=self.site.shared)

    def _say_error(self, error: FairlibError, question: str = "") -> None:
        self.views.append(RunView(question))
        self._fail(self.views[-1], error)

    async def ask(self, text: str) -> AsyncIterator[None]:
        conversation, before = self.conversation, self.conversation.session.id
        try:
            if (said := await conversation.command(text)) is not None:
                if conversation.session.id != before:
                    await self.reload()
                self.say(said, text)
            elif await conversation.session.asend(text):
                self.say("It gets this before its next step.", text)
            else:
                self.latest.pending = ()
                self.views.append(RunView(text))
                async for _ in self._follow(self.views[-1], text):
                    yield
        except FairlibError as error:
            self._say_error(error, text)
        yield

    async def _follow(self, view: RunView, prompt: str | None) -> AsyncIterator[None]:
        runs, session = self.site.runs, self.conversation.session
        try:
            run, after = (
                await runs.resume(session)
                if prompt is None
                else (await runs.start(session, prompt), 0)
            )
        except FairlibError as error:
            self._fail(view, error)
            return
        async for batch in run.abatches(after):
            for event in batch:
                view.take(event)
            yield
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)
        if failure := await failure_of(run):
            self._fail(view, failure)

    async def decide(self, call_id: str, approve: bool, remember: bool) -> AsyncIterator[None]:
        """`call_id` is the one on the screen, so that a double click cannot approve the next."""
        view, session = self.latest, self.conversation.session
        if call_id in [request.call_id for request in view.pending]:
            view.pending = ()
            try:
                await session.adecide(call_id, approve=approve, by=session.user, remember=remember)
                view.pending = await session.apending()
                if not view.pending:
                    async for _ in self._follow(view, None):
                        yield
            except FairlibError as error:
                self._fail(view, error)
        yield

    async def stop(self) -> None:
        if run := await going_in(self.conversation.session):
            await run.acancel()

    async def reload(self) -> None:
        session = self.conversation.session
        self.views = views_of(await session.ahistory(), await session.apending())

    async def choose(self, model: str, modules: list[str]) -> None:
        site = self.site
        if site.choice.project and "tools" not in modules:
            # Without the project, the shell would work on the folder that we were started in.
            modules = [name for name in modules if name != "shell"]
        choice = replace(
            site.choice,
            model=site.choice.model if model == site.model else model,
            base_url=site.choice.base_url if model == site.model else None,
            preset=None,
            modules=",".join(sorted(modules)),
        )
        dropped = {
            "tools": {"project": None, "auto_approve": False},
            "retrieval": {"docs": None, "index": None},
        }
        dropped |= {"memory": {"remember": False}, "skills": {"skills": None}}
        for name in dropped.keys() - set(modules):
            choice = replace(choice, **dropped[name])  # type: ignore[arg-type]
        try:
            await self.conversation.choose(choice)
            self.say(
                f"Now on {model_name(self.conversation.agent)}, "
                f"with: {', '.join(modules) or 'no modules'}."
            )
        except FairlibError as error:
            self._say_error(error)

    async def upload(self, paths: list[Path]) -> None:
        conversation = self.conversation
        if "retrieval" in self.site.modules_offered and not takes_uploads(conversation.agent):
            now = module_names(conversation.choice, conversation.agent.config)
            await self.choose(conversation.choice.model or self.site.model, [*now, "retrieval"])
        for path in paths:
            try:
                data = await call_off_loop(path.read_bytes)
                name = await call_off_loop(
                    uploads_of(conversation.agent).add, conversation.session.user, path.name, data
                )
                self.say(f"{name} can be searched now.")
            except FairlibError as error:
                self._say_error(error)
