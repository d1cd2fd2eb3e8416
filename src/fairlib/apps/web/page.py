"""The page's layout, and the wiring of its controls."""

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI

from fairlib.apps.choice import Choice
from fairlib.apps.commands import model_name
from fairlib.apps.guard import USER, Guard
from fairlib.apps.presets import module_names
from fairlib.apps.triggers import monitoring
from fairlib.apps.view import lasting_scopes, plan_lines, usage_line
from fairlib.apps.web import markup
from fairlib.apps.web.visits import Site, Visit
from fairlib.core.sync import call_off_loop
from fairlib.modules.memory import MemoryModule

_HERE = Path(__file__).parent
_RUNS_SHOWN, _FACTS_SHOWN = 100, 30
_SECONDS_BETWEEN_LOOKS = 2


class _Page:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.visits: dict[tuple[str | None, str | None], Visit] = {}
        with gr.Blocks(
            title="fair", analytics_enabled=False, fill_height=True, delete_cache=(600, 600)
        ) as self.blocks:
            with gr.Row():
                with gr.Column(scale=3):
                    self._chat_column()
                with gr.Column(scale=1, min_width=300):
                    self._side_column()
            self._wire()

    def _chat_column(self) -> None:
        self.chat = gr.Chatbot(
            show_label=False,
            height="calc(100vh - 170px)",
            latex_delimiters=[],
            buttons=[],
            feedback_options=None,
            placeholder="Ask anything, or type /help.",
            group_consecutive_messages=False,
            elem_id="chat",
        )
        with gr.Column(visible=False, elem_id="approval") as self.approval:
            self.request = gr.HTML()
            with gr.Row():
                self.approve = gr.Button("Approve", variant="primary")
                self.always = gr.Button("Always")
                self.deny = gr.Button("Deny", variant="stop")
        self.call_id = gr.Textbox(visible="hidden")
        with gr.Row(equal_height=True):
            self.message = gr.Textbox(
                label="Message",
                show_label=False,
                placeholder="Message",
                container=False,
                scale=8,
                autofocus=True,
                elem_id="message",
            )
            self.send = gr.Button("Send", variant="primary", scale=1, min_width=80)
            self.stop = gr.Button("Stop", scale=1, min_width=80)
        self.usage = gr.HTML(elem_id="usage")

    def _side_column(self) -> None:
        site = self.site
        with gr.Row():
            self.new = gr.Button("New chat", min_width=100)
            self.upload = gr.UploadButton(
                "Upload", file_count="multiple", min_width=100, elem_id="upload"
            )
        self.sessions = gr.Dropdown([], label="Earlier chats", allow_custom_value=True)
        with gr.Accordion("Model and modules", open=False, visible=not site.choice.agent):
            self.model = gr.Dropdown(
                site.models_offered,
                value=site.model,
                label="Model",
                allow_custom_value=not site.shared,
            )
            self.modules = gr.CheckboxGroup(
                site.modules_offered, value=site.modules, label="Modules"
            )
            self.apply = gr.Button("Apply")
        self.panels = {}
        for name in ("Tools", "Plan", "Memory", "Triggers"):
            with gr.Accordion(name):
                self.panels[name] = gr.HTML(elem_id=name.lower())

    def _visit(self, request: gr.Request) -> Visit:
        user = request.request.scope[USER]
        if (key := (user, request.session_hash)) not in self.visits:
            self.visits[key] = self.site.visit(user)
        return self.visits[key]

    def _turn(self, visit: Visit) -> dict[Any, Any]:
        view = visit.latest
        asked = view.pending[0] if view.pending else None
        calls = (f"{call.mark} {call.name}" for call in view.calls.values())
        return {
            self.chat: markup.chat_messages(visit.views[-_RUNS_SHOWN:], visit.conversation.verbose),
            self.approval: gr.update(visible=bool(asked)),
            self.request: markup.approval(asked) if asked else "",
            self.call_id: asked.call_id if asked else "",
            self.always: gr.update(
                value=f"Always: {lasting_scopes(asked)[:60]}" if asked else "",
                visible=bool(asked and lasting_scopes(asked)),
            ),
            self.panels["Tools"]: markup.panel(calls, "No calls yet."),
            self.panels["Plan"]: markup.panel(plan_lines(view.plan), "No plan."),
        }

    async def _background(self, request: gr.Request) -> dict[Any, Any]:
        conversation = self._visit(request).conversation
        memory = conversation.module(MemoryModule)
        facts = await call_off_loop(memory.store.facts, conversation.session.user) if memory else []
        # What triggers do is the owner's business, and not that of every user.
        triggered = [] if self.site.shared else reversed(self.site.trigger_lines)
        return {
            self.panels["Memory"]: markup.panel(
                map(str, facts[-_FACTS_SHOWN:]), "Nothing yet." if memory else "Off."
            ),
            self.panels["Triggers"]: markup.panel(triggered, "Nothing has fired."),
        }

    async def _all(self, request: gr.Request) -> dict[Any, Any]:
        conversation = (visit := self._visit(request)).conversation
        used = (
            f"{model_name(conversation.agent)} · {usage_line(await conversation.session.ausage())}"
        )
        recent = [(line, id) for id, line in (await conversation.recent()).items()]
        return {
            **self._turn(visit),
            **await self._background(request),
            self.usage: markup.panel([], markup.text(used)),
            self.sessions: gr.update(choices=recent, value=None),
            self.modules: module_names(conversation.choice, conversation.agent.config),
        }

    async def _ask(self, text: str, request: gr.Request) -> AsyncIterator[dict[Any, Any]]:
        visit = self._visit(request)
        yield {self.message: ""}
        if text.strip():
            async for _ in visit.ask(text.strip()):
                yield self._turn(visit)
        yield await self._all(request)

    def _deciding(self, approve: bool, remember: bool = False) -> Callable[..., Any]:
        async def decide(call_id: str, request: gr.Request) -> AsyncIterator[dict[Any, Any]]:
            async for _ in (visit := self._visit(request)).decide(call_id, approve, remember):
                yield self._turn(visit)
            yield await self._all(request)

        return decide

    async def _stop(self, request: gr.Request) -> None:
        await self._visit(request).stop()

    async def _open(self, id: str | None, request: gr.Request) -> dict[Any, Any]:
        conversation = (visit := self._visit(request)).conversation
        if id is None or await conversation.agent.store.sessions(
            conversation.session.user, id[:200]
        ):
            conversation.open(id)
            await visit.reload()
        return await self._all(request)

    async def _new(self, request: gr.Request) -> dict[Any, Any]:
        return await self._open(None, request)

    async def _choose(self, model: str, modules: list[str], request: gr.Request) -> dict[Any, Any]:
        await self._visit(request).choose(model, modules)
        return await self._all(request)

    async def _take_files(self, paths: list[str], request: gr.Request) -> dict[Any, Any]:
        await self._visit(request).upload(list(map(Path, paths)))
        return await self._all(request)

    async def _leave(self, request: gr.Request) -> None:
        self.visits.pop((request.request.scope[USER], request.session_hash), None)

    def _wire(self) -> None:
        shown = [self.chat, self.approval, self.request, self.call_id, self.always, self.message]
        shown += [self.usage, self.sessions, self.modules, *self.panels.values()]
        quiet: dict[str, Any] = {
            "show_progress": "hidden",
            "concurrency_limit": None,
            "api_visibility": "private",
        }
        gr.on(
            [self.message.submit, self.send.click],
            self._ask,
            self.message,
            shown,
            trigger_mode="multiple",
            **quiet,
        )
        self.approve.click(self._deciding(True), self.call_id, shown, **quiet)
        self.always.click(self._deciding(True, remember=True), self.call_id, shown, **quiet)
        self.deny.click(self._deciding(False), self.call_id, shown, **quiet)
        self.stop.click(self._stop, **quiet)
        self.new.click(self._new, None, shown, **quiet)
        self.sessions.select(self._open, self.sessions, shown, **quiet)
        self.apply.click(self._choose, [self.model, self.modules], shown, **quiet)
        self.upload.upload(self._take_files, self.upload, shown, **quiet)
        live = [self.panels["Memory"], self.panels["Triggers"]]
        gr.Timer(_SECONDS_BETWEEN_LOOKS).tick(self._background, None, live, **quiet)
        self.blocks.load(self._all, None, shown, **quiet)
        self.blocks.unload(self._leave)


def create_page(choice: Choice, tokens: Mapping[str, str]) -> Any:
    site = Site(choice, tokens)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with monitoring(site.first, site.trigger_lines.append):
            yield
        for agent in site.agents.values():  # before the store that they share is closed
            await agent.asuspend_runs()
        for agent in reversed(site.agents.values()):
            await agent.aclose()

    fonts = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    app = gr.mount_gradio_app(
        FastAPI(lifespan=lifespan, openapi_url=None),
        _Page(site).blocks,
        "/",
        theme=gr.themes.Default(primary_hue="blue", **fonts),
        css=(_HERE / "page.css").read_text(),
        head=f"<script>{(_HERE / 'page.js').read_text()}</script>",
        footer_links=[],
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        max_file_size=site.first.config.server.max_upload_bytes,
    )
    return Guard(app, tokens, site.first.config.server)
