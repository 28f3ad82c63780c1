"""Sandboxed Jinja templates and expressions, with a bound on what one can cost."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mock_computer.domain.problems import suggestion

MAX_LENGTH = 16 * 1024 * 1024
MAX_RANGE = 1_000_000
_MAX_BITS = 4096
_MARKUP = re.compile(r"\{[{%#]")
_UNDEFINED = re.compile(r"'(\w+)' is undefined")
# Jinja would turn each carriage return into a line feed, so a noncharacter stands in for it.
_RETURN = "\ufdd0"

Names = Mapping[str, Any]


class RenderError(Exception):
    pass


class Template:
    """Text that may hold `{{ }}`. Making one raises ValueError if it doesn't compile."""

    __slots__ = ("_compiled", "source")

    def __init__(self, source: str, *, literal: bool = False) -> None:
        self.source = source
        self._compiled = _compile(source) if not literal and _MARKUP.search(source) else None

    @property
    def static(self) -> bool:
        return self._compiled is None

    def render(self, names: Names) -> str:
        if self._compiled is None:
            return self.source
        parts, length = [], 0
        with _rendering(self.source, names):
            for part in self._compiled.generate(names, range=_rationed_range()):
                length += len(part.encode())
                if length > MAX_LENGTH:
                    raise OverflowError("it makes more than 16 MiB of text")
                parts.append(part)
        return "".join(parts)


class Condition:
    __slots__ = ("_evaluate", "source")

    def __init__(self, source: str) -> None:
        if source.lstrip().startswith("{{"):
            raise ValueError("is an expression. Write it without `{{ }}`")
        self.source = source
        with _compiling():
            self._evaluate = _SANDBOX.compile_expression(source, undefined_to_none=False)

    def holds(self, names: Names) -> bool:
        with _rendering(self.source, names):
            return bool(self._evaluate(names, range=_rationed_range()))


def render_data(value: Any, names: Names) -> Any:
    """Renders the templates in a JSON value."""
    if isinstance(value, Template):
        return value.render(names)
    if isinstance(value, dict):
        return {key: render_data(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [render_data(item, names) for item in value]
    return value


def escape(text: str) -> str:
    """A template that renders as `text`."""
    return re.sub(r"\{+[{%#]", lambda found: f"{{{{ '{found[0]}' }}}}", text)


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()
    __repr__ = jinja2.StrictUndefined.__str__  # or `{{ [name] }}` would print "[Undefined]"


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Data comes first, so that a key may be called `items` or `keys`.
        if isinstance(obj, dict) and (attribute in obj or not hasattr(obj, attribute)):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict) and isinstance(argument, str) and argument not in obj:
            return self.undefined(f"the key `{argument}` is undefined. {suggestion(argument, obj)}")
        return super().getitem(obj, argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            if (bits * right if operator == "**" else bits + right.bit_length()) > _MAX_BITS:
                raise OverflowError(f"`{operator}` makes too large a number")
        for items, times in ((left, right), (right, left)):
            repeats = isinstance(items, str | bytes | list | tuple) and isinstance(times, int)
            if repeats and len(items) * times > MAX_LENGTH:
                raise OverflowError("`*` makes more than 16 MiB of text")
        return super().call_binop(context, operator, left, right)


@jinja2.pass_context  # which also keeps Jinja from evaluating constants when a file is loaded
def _printable(_: Context, value: Any) -> Any:
    # A method would print with its address, which differs from run to run.
    if callable(value) and not isinstance(value, jinja2.Undefined):
        name = getattr(value, "__name__", "this")
        raise TypeError(f"`{name}` is a function here, not a value")
    return value


_SANDBOX = _Sandbox(
    undefined=_Undefined,
    keep_trailing_newline=True,
    finalize=_printable,
    optimized=False,
)
# The same calls must give the same stream.
del _SANDBOX.filters["random"], _SANDBOX.globals["lipsum"]


@lru_cache(maxsize=512)
def _compile(source: str) -> jinja2.Template:
    with _compiling():
        tree = _SANDBOX.parse(source.replace("\r", _RETURN))
        if "\r" in source:
            for text in tree.find_all(nodes.TemplateData):
                text.data = text.data.replace(_RETURN, "\r")
            for constant in tree.find_all(nodes.Const):
                if isinstance(constant.value, str):
                    constant.value = constant.value.replace(_RETURN, "\r")
        return _SANDBOX.from_string(tree)


@contextmanager
def _compiling() -> Iterator[None]:
    try:
        yield
    except (jinja2.TemplateSyntaxError, SyntaxError, RecursionError, ValueError) as error:
        cause = str(getattr(error, "message", error)).rstrip(".")
        raise ValueError(f"doesn't compile as Jinja: {cause}") from None


@contextmanager
def _rendering(source: str, names: Names) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a template can make any Python operation fail
        cause = str(error) or type(error).__name__
        if undefined := _UNDEFINED.fullmatch(cause):
            cause = f"`{undefined[1]}` is undefined. {suggestion(undefined[1], names)}"
        shown = " ".join(source.split())
        shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
        raise RenderError(f"In `{shown}`, {cause}") from None


def _rationed_range() -> Callable[..., range]:
    """A `range` with one allowance for the whole template, which bounds nested loops."""
    left = MAX_RANGE

    def rationed(*arguments: int) -> range:
        nonlocal left
        numbers = range(*arguments)
        left -= len(numbers)
        if left < 0:
            raise OverflowError(f"`range` makes more than {MAX_RANGE:,} numbers")
        return numbers

    return rationed
