"""The set-up screen, and the dialogs for an approval, a choice and a question."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import (
    Button,
    Input,
    Label,
    OptionList,
    RadioButton,
    RadioSet,
    SelectionList,
    Static,
)

from fairlib.apps.choice import Choice, Preset
from fairlib.apps.presets import in_preset, module_names, offers
from fairlib.apps.terminal import inert
from fairlib.apps.view import lasting_scopes, request_detail, request_title
from fairlib.core.config import current_settings
from fairlib.core.types import ApprovalRequest

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def plain(text: str, style: str = "") -> Text:
    """Neither markup nor escapes do anything in it."""
    return Text(inert(text), style)


def diff_text(diff: str) -> Text:
    return Text("\n").join(plain(x, _DIFF_STYLES.get(x[:1], "")) for x in diff.split("\n"))


class SetupScreen(Screen[Choice]):
    def __init__(self, choice: Choice, problem: str = "") -> None:
        super().__init__()
        self._choice = choice
        self._problem = problem

    def compose(self) -> ComposeResult:
        chosen = module_names(self._choice, current_settings())
        with VerticalScroll(id="setup"):
            yield Label("Model")
            yield Input(
                self._choice.model or "",
                placeholder="provider:name, or empty for the one at hand",
                compact=True,
            )
            yield Label("What it can do")
            yield RadioSet(
                *(RadioButton(p.value, p is Preset.CHAT, compact=True) for p in Preset),
                compact=True,
            )
            rows = (
                (plain(f"{name:<12} {offer.about}"), name, name in chosen)
                for name, offer in offers().items()
            )
            yield SelectionList[str](*rows, compact=True)
            with Vertical(id="start"):  # in sight, however long the problem is
                yield Static(plain(self._problem, "red"))
                yield Button("Start", variant="primary", compact=True)

    def on_mount(self) -> None:
        self.query_one(Input).focus()

    def on_radio_set_changed(self, event: RadioSet.Changed) -> None:
        modules = self.query_one(SelectionList).deselect_all()
        for name in in_preset(list(Preset)[event.index], current_settings()):
            modules.select(name)

    def on_input_submitted(self) -> None:
        self.on_button_pressed()

    def on_button_pressed(self) -> None:
        model, modules = self.query_one(Input).value.strip(), self.query_one(SelectionList).selected
        self.dismiss(
            replace(self._choice, model=model or None, preset=None, modules=",".join(modules))
        )


class ApprovalScreen(ModalScreen[str]):
    """Gives `approve`, `always` or `deny`. No plain key approves, since one may be in mid-word."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("ctrl+y", "dismiss('approve')"),
        ("escape", "dismiss('deny')"),
        ("left", "app.focus_previous"),
        ("right", "app.focus_next"),
    ]

    def __init__(self, request: ApprovalRequest) -> None:
        super().__init__()
        self._request = request

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(plain(request_title(self._request), "bold"))
            with VerticalScroll():
                yield Static(diff_text(request_detail(self._request)))
            if scopes := lasting_scopes(self._request):
                yield Static(plain(f"Always would allow: {scopes}", "dim"))
            with Horizontal():
                yield Button("Approve (Ctrl-Y)", "success", id="approve", compact=True)
                if scopes:
                    yield Button("Always", id="always", compact=True)
                yield Button("Deny (Esc)", "error", id="deny", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id)


class ChoiceScreen(ModalScreen[int | None]):
    """Gives the place of the label that was picked. It starts at the last one.

    The labels begin with their numbers, from 1.
    """

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss(None)")]

    def __init__(self, title: str, labels: Sequence[str]) -> None:
        super().__init__()
        self._heading, self._labels = title, labels
        self._digits = ""

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(plain(self._heading, "bold"))
            yield OptionList(*map(plain, self._labels), compact=True)
            yield Static(plain("Up, Down or a number chooses, Enter picks, and Esc leaves.", "dim"))

    def on_mount(self) -> None:
        options = self.query_one(OptionList)
        options.call_after_refresh(options.scroll_to_highlight)
        options.action_last()

    def on_key(self, event: events.Key) -> None:
        if event.key == "backspace":
            self._digits = self._digits[:-1]
        elif event.key.isdecimal():
            self._digits += event.key
        else:
            self._digits = ""
            return
        # With a number that no row has, nothing is chosen, and Enter does nothing.
        numbers = map(str, range(1, len(self._labels) + 1))
        is_listed = self._digits in numbers
        self.query_one(OptionList).highlighted = int(self._digits) - 1 if is_listed else None

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class QuestionScreen(ModalScreen[str | None]):
    """Gives what was typed, or None after Esc."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss(None)")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(plain(self._question))
            yield Input(compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
