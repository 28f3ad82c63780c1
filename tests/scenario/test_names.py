"""`scenarios check` finds names that no turn can define, and raises no false alarm."""

import pytest

from mock_computer.scenario.language.loader import load, load_file
from mock_computer.scenario.language.names import undefined_names
from tests.support import ROOT


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('steps:\n- step: "{{ gaol }}"', "s:2: `gaol` is undefined. Did you mean `goal`?"),
        ("steps:\n- if: goal\n  else:\n  - {if: anser, then: []}", "s:4: `anser` is undefined."),
        ("steps:\n- ask: '{{ index }}'", "s:2: `index` is undefined."),
        ("result:\n  findings:\n    a: ['{{ answer }}']", "s:3: `answer` is undefined."),
        ("learn:\n  body: '{% for a in stears %}{{ a }}{% endfor %}'", "s:2: `stears` is"),
        (
            "match: {goal_regex: '(?P<item>.)'}\nresult: {summary: '{{ match.itme }}'}",
            "s:2: `match.itme` is undefined. Did you mean `item`?",
        ),
        (
            "steps:\n- shell: {run: ls, as: ran}\n- step: '{{ ran.exitcode }}'",
            "s:3: `ran.exitcode` is undefined. Did you mean `exit_code`?",
        ),
    ],
)
def test_an_undefined_name_gets_its_line(text, error):
    [found] = undefined_names(load("s", text.encode()))
    assert found.startswith(error)


@pytest.mark.parametrize(
    "text",
    [
        "steps: [{if: later is defined, then: [step: '{{ later }}']}]",
        "steps: [step: '{{ later | default(1) }} {{ match.a | d(1) }} {{ match.get(goal) }}']",
        "steps: [step: '{% if goal %}{% set a = 1 %}{% endif %}{{ a }} {{ namespace() }}']",
        "steps: [step: '{% macro f(n) %}{{ n }}{% endmacro %}{{ f(range(2)) }} {{ memory.a }}']",
        "steps: [step: '{% for match in steers %}{{ loop.index }}{{ match.title() }}{% endfor %}']",
        "steps: [ask: {question: a, as: b}, shell: {run: ls, as: b}, step: '{{ b.upper() }}']",
        "steps: [shell: 'echo {{ no_template }}', hold: '{{ neither }}']",
    ],
)
def test_a_name_that_can_be_defined_passes(text):
    assert undefined_names(load("s", text.encode())) == []


def test_the_bundled_and_released_scenarios_pass():
    files = [*ROOT.glob("scenarios/*.yaml"), *ROOT.glob("tests/compatibility/**/*.yaml")]
    assert len(files) > 50
    assert [error for file in files for error in undefined_names(load_file(file))] == []
