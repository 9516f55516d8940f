"""Compiles sources with MiniJinja, and runs them within bounds."""

import re
from functools import cached_property
from typing import Any, Literal

from minijinja import Environment, TemplateError

from tidings.errors import Invalid
from tidings.templates import dialect, filters, markup, tags
from tidings.templates.dialect import Script
from tidings.templates.failures import Flaw, RenderError
from tidings.templates.values import STEPS, TOO_MUCH, rendering

# For each field: about as many instructions, or 64 times as many bytes.
_FUEL = 100_000
_MAX_TOKENS = 100_000
_DROPPED_FUNCTIONS = ("cycler", "debug", "dict", "joiner", "lipsum", "namespace", "now", "randrange")
_UNDEFINED = re.compile(r"`([^`]+)` is undefined")
# Other details may quote a value.
_HOLDS_NO_VALUE = re.compile(
    r"tried to use \S+ operator on unsupported types [a-z ]+|\w+ is not iterable|test \w+ is unknown"
    r"|recursion limit exceeded|range has too many elements"
)


class Engine:
    """The sources of one template, by their paths. Those that end in "html" or "layout" are escaped."""

    def __init__(self) -> None:
        self._strict = _environment("semi_strict", {})
        self._scripts: dict[str, str] = {}
        self._tokens = 0

    def add(self, path: str, source: str) -> Script:
        """Raises `Invalid`, with the line and column."""
        try:
            found = []
            for tag in tags.find(source):
                found.append(tag)
                self._tokens += len(tag.tokens)
                if self._tokens > _MAX_TOKENS:
                    raise Flaw(tag.start, f"a template's tags hold at most {_MAX_TOKENS:,} words and symbols")
            script = dialect.script(source, found)
            self._compile(path, source, script.text)
            if _is_html(path):
                markup.check_placement(source, found)
        except Flaw as flaw:
            raise Invalid(flaw.describe(path, source)) from None
        self._scripts[path] = script.text
        return script

    def _compile(self, path: str, source: str, script: str) -> None:
        try:
            self._strict.add_template(path, script)
        except TemplateError as error:
            raise _locate(error, source) from None

    @cached_property
    def _lenient(self) -> Environment:
        return _environment("chainable", self._scripts)

    def run(self, path: str, variables: dict[str, Any], lenient: bool) -> str:
        rendering.steps, rendering.deadline = STEPS, 0
        try:
            text = (self._lenient if lenient else self._strict).render_template(path, **variables)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # noqa: BLE001 - a panic in Rust is no `Exception`.
            raise (RenderError(TOO_MUCH) if rendering.steps < 0 else _explain(error)) from None
        # MiniJinja swallows errors while it compares or prints.
        if rendering.steps < 0:
            raise RenderError(TOO_MUCH)
        return text


def _is_html(path: str) -> bool:
    return path.endswith(("html", "layout"))


def _environment(undefined: Literal["semi_strict", "chainable"], scripts: dict[str, str]) -> Environment:
    environment = Environment(
        filters=filters.ADDED,
        tests=filters.ADDED_TESTS,
        fuel=_FUEL,
        undefined_behavior=undefined,  # type: ignore[arg-type]
        auto_escape_callback=_is_html,
    )
    for name in filters.DROPPED:
        environment.remove_filter(name)
    for name in filters.DROPPED_TESTS:
        environment.remove_test(name)
    for name in _DROPPED_FUNCTIONS:
        environment.remove_global(name)
    for path, script in scripts.items():
        environment.add_template(path, script)
    return environment


def _locate(error: TemplateError, source: str) -> Flaw:
    """The script's columns are not the source's, so the source is parsed to find the place."""
    try:
        Environment().undeclared_variables_in_str(source)
    except TemplateError as own:
        if own.range:
            return Flaw(len(source.encode()[: own.range[0]].decode(errors="ignore")), own.detail or own.kind)
    lines_before = source.split("\n")[: (error.line or 1) - 1]
    return Flaw(sum(len(line) + 1 for line in lines_before), error.detail or error.kind)


def _explain(error: BaseException) -> RenderError:
    if isinstance(error, RenderError):
        return error
    if not isinstance(error, TemplateError):
        return RenderError("a filter or method was given something that it cannot take")
    if error.kind == "OutOfFuel":
        return RenderError(TOO_MUCH)
    detail = error.detail or ""
    if undefined := _UNDEFINED.search(detail):
        return RenderError.lacking(undefined[1])
    known = _HOLDS_NO_VALUE.match(detail)
    problem = known[0] if known else re.sub(r"(?<=.)(?=[A-Z])", " ", error.kind).lower()
    return RenderError(f"{problem} at line {error.line}")
