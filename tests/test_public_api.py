"""Pins what programs may rely on. `python -m tests.test_public_api` writes the file anew."""

import dataclasses
import enum
import inspect
from pathlib import Path

from pydantic import BaseModel

import fairlib
import fairlib.testing
from scripts.reference import commands, settings

SNAPSHOT = Path(__file__).with_name("public_api.txt")


class Shown(str):
    __repr__ = str.__str__


def signature(function):
    """Annotations and the reprs of objects differ between versions of Python, and are left out."""

    def bare(parameter):
        default = parameter.default
        plain = default is parameter.empty or type(default) in (str, int, float, bool, type(None))
        shown = default if plain else Shown("...")
        return parameter.replace(annotation=parameter.empty, default=shown)

    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([bare(p) for p in parameters if p.name not in ("self", "cls")]))


def described(name, item):
    if not (inspect.isfunction(item) or inspect.ismethod(item)):
        return name
    is_async = inspect.iscoroutinefunction(item) or inspect.isasyncgenfunction(item)
    return f"{name}{signature(item)}{' async' * is_async}"


def class_lines(name, kind, public):
    bases = [base for base in kind.__mro__[1:] if base in public]
    yield f"class {name}({', '.join(base.__name__ for base in bases)})"
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in kind)
        return
    inherited = {parent for base in bases for parent in base.__mro__}
    ours = [k for k in kind.__mro__ if k.__module__.startswith("fairlib") and k not in inherited]
    members = {member for owner in ours for member in vars(owner)}
    if issubclass(kind, BaseModel):
        members = (members - {"model_config", "model_post_init"}) | set(kind.model_fields)
    elif dataclasses.is_dataclass(kind):
        members |= {field.name for field in dataclasses.fields(kind)}
    for member in sorted(members):
        is_protocol = getattr(kind, "_is_protocol", False)
        if not member.startswith("_") or (member == "__init__" and not is_protocol):
            yield described(f"{name}.{member}", getattr(kind, member, None))


def lines():
    items = {name: getattr(fairlib, name) for name in fairlib.__all__}
    items |= {f"testing.{n}": getattr(fairlib.testing, n) for n in fairlib.testing.__all__}
    classes = [item for item in items.values() if inspect.isclass(item)]
    for name, item in items.items():
        yield from (
            class_lines(name, item, classes) if inspect.isclass(item) else [described(name, item)]
        )
    for context in commands():
        flags = sorted(flag for p in context.command.params for flag in p.opts)
        yield f"command {context.command_path}: {' '.join(flags)}".strip()
    from fairlib.apps.api.app import ROUTERS

    for route in (route for router in ROUTERS for route in router.routes):
        yield f"route {' '.join(getattr(route, 'methods', ['WEBSOCKET']))} {route.path}"
    yield from (f"setting {key}" for key, _ in settings())


def test_the_public_api_is_as_released():
    assert list(lines()) == SNAPSHOT.read_text().splitlines()


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in lines()))
