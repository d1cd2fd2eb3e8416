"""An MkDocs hook that writes the reference pages from the code."""

import ast
import inspect
import json
import re
from pathlib import Path
from typing import get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import fairlib
import fairlib.testing
from fairlib.apps.cli.app import app


def settings(model=fairlib.Config, prefix=""):
    """Each key, with its field."""
    for name, field in model.model_fields.items():
        kind, key = field.annotation, prefix + name
        if get_origin(kind) in (list, dict) and _is_section(item := get_args(kind)[-1]):
            yield from settings(item, f"{key}[]." if get_origin(kind) is list else f"{key}.NAME.")
        elif _is_section(kind):
            yield from settings(kind, f"{key}.")
        else:
            yield key, field


def _is_section(kind):
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def commands(command=None, parent=None, name="fair"):
    """The context of each command."""
    command = command or typer.main.get_command(app)
    yield (context := typer.Context(command, parent, name, terminal_width=100))
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, context, name)


def _api_page():
    yield "Each name imports from `fairlib`, but for those of `fairlib.testing` at the end."
    stub = ast.parse(Path(fairlib.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    module_of = {alias.name: node.module for node in imports for alias in node.names}
    for name in fairlib.__all__:
        yield f"::: fairlib.{module_of[name]}.{name}"
    yield from (f"::: fairlib.testing.{name}" for name in fairlib.testing.__all__)


def _settings_page():
    def row(key, field):
        kind = re.sub(r"\b(?:\w+\.)+", "", inspect.formatannotation(field.annotation))
        if field.is_required():
            return f"| `{key}` | `{kind}` | Required |"
        default = to_jsonable_python(field.get_default(call_default_factory=True))
        return f"| `{key}` | `{kind}` | `{json.dumps(default)}` |"

    yield "The keys of `fair.yaml`. [Settings](../settings.md) says what they mean."
    yield "\n".join(["| Key | Type | Default |", "|---|---|---|", *(row(*s) for s in settings())])


def _commands_page():
    for context in commands():
        yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```"


_PAGES = {"api": _api_page, "settings": _settings_page, "commands": _commands_page}


def on_page_markdown(markdown, page, **_):
    if not page.file.src_uri.startswith("reference/"):
        return markdown
    return "\n\n".join([markdown.partition("\n")[0], *_PAGES[page.file.name]()])
