"""Builds the providers that the settings name."""

import re
from importlib import import_module
from typing import Any

import msgspec

from tidings.errors import CannotStart
from tidings.providers.contract import Provider
from tidings.settings import ProviderSettings, Settings

# Each type is a module of this package, which holds this class and a `Section` of settings. The class
# takes the section and the settings, and raises a ValueError that begins with the key at fault.
_CLASSES = {
    "apns": "Apns",
    "smtp": "Smtp",
    "webhook": "Webhook",
}
# These serve every app with no section, under their type's name.
_BUILT_IN = ("webhook",)
_RESERVED_NAMES = ("", "inbox")


class Configured(msgspec.Struct):
    name: str
    type: str
    app: str | None  # None is every app.
    provider: Provider
    rate: float | None  # A second.
    concurrency: int


def build(settings: Settings) -> list[Configured]:
    """Call it inside the running loop. Names are unique, and an app's own providers come first."""
    sections = {name: {"type": name} for name in _BUILT_IN} | settings.providers
    configured = [_configure(name, section, settings) for name, section in sections.items()]
    return sorted(configured, key=lambda each: each.app is None)


def _configure(name: str, keys: dict[str, Any], settings: Settings) -> Configured:
    if name in _RESERVED_NAMES:
        raise CannotStart(f"Bad setting `providers.{name}`: that name is reserved. Choose another.")
    try:
        kind = _type_of(name, keys)
        module = import_module(f"tidings.providers.{kind}")
        section: ProviderSettings = msgspec.convert(keys, module.Section, strict=False)
        provider: Provider = getattr(module, _CLASSES[kind])(section, settings)
    except ValueError as error:
        raise CannotStart(_explain(name, str(error))) from None
    return Configured(
        name=name,
        type=kind,
        app=None if name in _BUILT_IN else section.app,
        provider=provider,
        rate=section.per_second(),
        concurrency=section.concurrency or provider.default_concurrency,
    )


def _type_of(name: str, keys: dict[str, Any]) -> str:
    kind = keys.get("type")
    if not isinstance(kind, str) or kind not in _CLASSES:
        raise ValueError(f"`type` must be one of {', '.join(_CLASSES)}")
    if name in _BUILT_IN and kind != name:
        raise ValueError(f"`type` must be {name} under this name, which is the built-in provider's")
    if name in _BUILT_IN and "app" in keys:
        raise ValueError("`app` needs a section of another name: the built-in provider serves every app")
    return kind


def _explain(name: str, problem: str) -> str:
    if match := re.fullmatch(r"Object missing required field `(.*)`", problem):
        key, problem = match[1], "it is required"
    elif match := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        key, problem = match[1], "this provider has no such key"
    elif match := re.fullmatch(r"(.*) - at `\$\.(.*)`", problem, re.DOTALL):
        key, problem = match[2], match[1]
    elif match := re.fullmatch(r"`(\w+)` (.*)", problem, re.DOTALL):
        key, problem = match[1], f"it {match[2]}"
    else:
        return f"Bad setting in `providers.{name}`: {problem}."
    return f"Bad setting `providers.{name}.{key}`: {problem}."
