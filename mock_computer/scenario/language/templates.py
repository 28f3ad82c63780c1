"""Sandboxed Jinja templates and expressions, with limits on their time and size."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer
from pydantic import BaseModel

from mock_computer.domain.problems import suggestion
from mock_computer.runtime.sharing import SLICE_SECONDS, Allowance

MAX_LENGTH = 16 * 1024 * 1024
MAX_RANGE = 1_000_000
MAX_SECONDS = 5
_MAX_BITS = 4096
_ITEMS_IN_A_SLICE = 5000  # the slowest filters handle this many items in one time slice
_PADDING = frozenset(
    {"batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "zfill"}
)
_SEQUENCES = (str, bytes, list, tuple)
_allowance: ContextVar[Allowance] = ContextVar("allowance")
_MARKUP = re.compile(r"\{[{%#]")
_UNDEFINED = re.compile(r"'(\w+)' is undefined")
# Jinja would turn each carriage return into a line feed, so a noncharacter stands in for it.
_RETURN = "\ufdd0"

Names = Mapping[str, Any]


class RenderError(Exception):
    pass


class Template:
    """Text that may contain `{{ }}`. The constructor raises ValueError for bad syntax."""

    __slots__ = ("_compiled", "source")

    def __init__(self, source: str, *, literal: bool = False) -> None:
        self.source = source
        self._compiled = _compile(source) if not literal and _MARKUP.search(source) else None

    @property
    def static(self) -> bool:
        return self._compiled is None

    def render(self, names: Names, seconds: float = MAX_SECONDS) -> str:
        """Raises TimeoutError if `seconds` runs out and is less than `MAX_SECONDS`."""
        if self._compiled is None:
            return self.source
        parts, length = [], 0
        with _rendering(self.source, names, seconds):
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

    def holds(self, names: Names, seconds: float = MAX_SECONDS) -> bool:
        with _rendering(self.source, names, seconds):
            return bool(self._evaluate(names, range=_rationed_range()))


def syntax_tree(value: Template | Condition) -> nodes.Template:
    is_text = isinstance(value, Template)
    return _SANDBOX.parse(value.source if is_text else f"{{{{ {value.source} }}}}")


def templates_in(value: Any) -> Iterator[Template]:
    """Finds the templates that need rendering in a JSON value or a part of a scenario."""
    if isinstance(value, Template) and not value.static:
        yield value
    elif isinstance(value, BaseModel):
        yield from templates_in(vars(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from templates_in(item)


def render_data(value: Any, rendered: Mapping[Template, str]) -> Any:
    """Replaces each template in a JSON value with its rendered text."""
    if isinstance(value, Template):
        return value.source if value.static else rendered[value]
    if isinstance(value, dict):
        return {key: render_data(item, rendered) for key, item in value.items()}
    if isinstance(value, list):
        return [render_data(item, rendered) for item in value]
    return value


def escape(text: str) -> str:
    """A template that renders as `text`."""
    return re.sub(r"\{+[{%#]", lambda found: f"{{{{ '{found[0]}' }}}}", text)


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()
    __repr__ = jinja2.StrictUndefined.__str__  # or `{{ [name] }}` would print "[Undefined]"


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Data comes first, so that a key may be called `items` or `keys`.
        if isinstance(obj, dict) and (attribute in obj or not hasattr(obj, attribute)):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict) and isinstance(argument, str) and argument not in obj:
            return self.undefined(f"the key `{argument}` is undefined. {suggestion(argument, obj)}")
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        _check_call(getattr(function, "__name__", ""), (*arguments, *named.values()))
        return _bounded(super().call(context, function, *arguments, **named))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return _bounded(left + right)
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            if (bits * right if operator == "**" else bits + right.bit_length()) > _MAX_BITS:
                raise OverflowError(f"`{operator}` makes too large a number")
        for items, times in ((left, right), (right, left)):
            repeats = isinstance(items, _SEQUENCES) and isinstance(times, int)
            if repeats and len(items) * times > MAX_LENGTH:
                raise OverflowError("`*` makes more than 16 MiB of text")
        return super().call_binop(context, operator, left, right)


class _Metered(NodeTransformer):
    """Jinja's sandbox has no hook for a loop's rounds, or for `~`."""

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        loop.iter = _filtered(loop.iter, "_in_time")
        return self.generic_visit(loop)

    def visit_Concat(self, joined: nodes.Concat) -> nodes.Node:
        return _filtered(self.generic_visit(joined), "_bounded")


def _filtered(value: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno)


def _in_time(items: Iterable[Any]) -> Iterator[Any]:
    allowance = _allowance.get()
    for item in items:
        if allowance.spent:
            raise TimeoutError
        yield item


def _bounded(value: Any) -> Any:
    if isinstance(value, _SEQUENCES) and len(value) > MAX_LENGTH:
        raise OverflowError("it makes more than 16 MiB of text")
    return value


def _check_call(name: str, arguments: Iterable[Any]) -> None:
    """Checks the limits before a filter or function runs, since it can't be interrupted."""
    allowance = _allowance.get()
    if allowance.spent:
        raise TimeoutError
    for value in arguments:
        if isinstance(value, int) and value > MAX_LENGTH and name in _PADDING:
            raise OverflowError(f"`{name}` makes more than 16 MiB of text")
        most = _ITEMS_IN_A_SLICE * (10 if isinstance(value, str) else 1)
        long = isinstance(value, (*_SEQUENCES, range)) and len(value) > most
        if long and allowance.seconds <= SLICE_SECONDS:
            raise TimeoutError


def _checked(name: str, apply: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(apply)
    def checked(*arguments: Any, **named: Any) -> Any:
        _check_call(name, (*arguments, *named.values()))
        return _bounded(apply(*arguments, **named))

    return checked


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
_SANDBOX.filters = {name: _checked(name, apply) for name, apply in _SANDBOX.filters.items()}
_SANDBOX.filters |= {"_in_time": _in_time, "_bounded": _bounded}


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
        return _SANDBOX.from_string(_Metered().visit(tree).set_environment(_SANDBOX))


@contextmanager
def _compiling() -> Iterator[None]:
    try:
        yield
    except (jinja2.TemplateSyntaxError, SyntaxError, RecursionError, ValueError) as error:
        cause = str(getattr(error, "message", error)).rstrip(".")
        raise ValueError(f"doesn't compile as Jinja: {cause}") from None


@contextmanager
def _rendering(source: str, names: Names, seconds: float) -> Iterator[None]:
    _allowance.set(Allowance(seconds))
    try:
        yield
    except Exception as error:  # a template can make any Python operation fail
        cause = str(error) or type(error).__name__
        if isinstance(error, TimeoutError):
            if seconds < MAX_SECONDS:
                raise
            cause = f"it takes more than {MAX_SECONDS} s of processor time. Look at its loops."
        elif undefined := _UNDEFINED.fullmatch(cause):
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
