import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mock_computer.scenario.language.templates import Condition, RenderError, Template, escape

DOUBLING = (
    "{%% set a = namespace(b='x') %%}{%% for _ in range(25) %%}{%% set a.b = %s %%}{%% endfor %%}"
)
NAMES = {
    "goal": "{{ 7 * 7 }} <b>",
    "memory": {"items": "three", "report": "r.md"},
    "secrets": {"A": "1"},
    "steers": ["left"],
}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ goal }}", "{{ 7 * 7 }} <b>"),
        ("{{ steers[0] }}\n", "left\n"),
        ("a,{{ 'b\r' }}\r\nc\n\rd\r\n", "a,b\r\r\nc\n\rd\r\n"),
        ("{{ memory.items }}", "three"),
        ("{% for name, value in secrets.items() %}{{ name }}={{ value }}{% endfor %}", "A=1"),
        ("{{ memory.other | default('none') }}", "none"),
        ("{{ '-' * 3 }} {{ 2 ** 10 }} {{ range(3) | list }}", "--- 1024 [0, 1, 2]"),
        ("{% for c in 'ab' %}{{ c ~ (loop.length + 1) }}{% else %}none{% endfor %}", "a3b3"),
        ('{"json": {"stays": 1}}', '{"json": {"stays": 1}}'),
    ],
)
def test_rendering(source, text):
    assert Template(source).render(NAMES) == text


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ gaol }}", "`gaol` is undefined. Did you mean `goal`?"),
        ("{{ memory.reprot }}", "`reprot` is undefined. Did you mean `report`?"),
        ("{{ [gaol] }}", "`gaol` is undefined"),
        ("{{ memory.keys }}", "`keys` is a function"),
        ("{{ steers[3] }}", "no element 3"),
        ("{{ goal.__class__ }}", "unsafe"),
        ("{{ steers.append(1) }}", "unsafe"),
        ("{% include 'other' %}", "no loader"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ '\\ud800' }}", "surrogates"),
        ("{{ 9 ** (9 ** 9) }}", "too large a number"),
        ("{{ 'x' * 10 ** 12 }}", "more than 16 MiB"),
        ("{% for a in range(99) %}{{ 'x' * 10 ** 6 }}{% endfor %}", "more than 16 MiB"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "`range`"),
        ("{{ goal | center(10 ** 12) }}", "`center` makes more than 16 MiB"),
        ("{{ goal.ljust(10 ** 12) }}", "`ljust` makes more than 16 MiB"),
        *((DOUBLING % join, "more than 16 MiB") for join in ("a.b ~ a.b", "a.b + a.b")),
        (DOUBLING % "[a.b, a.b] | join", "more than 16 MiB"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
    ],
)
def test_a_template_that_fails_says_why(source, cause):
    with pytest.raises(RenderError) as failure:
        Template(source).render(NAMES)
    assert cause in str(failure.value)


def test_conditions():
    assert Condition("'left' in steers and memory.other is undefined").holds(NAMES)
    assert not Condition("memory.items == 'four'").holds(NAMES)
    with pytest.raises(RenderError, match="`answer` is undefined"):
        Condition("answer").holds(NAMES)


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.text("{}%#'\"\\-+ \r\na"))
def test_escaped_text_renders_as_itself(text):
    assert Template(escape(text)).render({}) == text
