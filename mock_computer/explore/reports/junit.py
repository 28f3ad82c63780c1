"""JUnit's XML, for `explore` and for `sweep`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TextIO
from xml.etree import ElementTree

NOT_XML = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Check:
    group: str
    name: str
    seconds: float = 0
    failure: str = ""
    details: str = ""  # of that failure
    skipped: str = ""  # the reason


def write_junit(file: TextIO, title: str, checks: Sequence[Check]) -> None:
    root = ElementTree.Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name=title,
        tests=str(len(checks)),
        failures=str(sum(bool(check.failure) for check in checks)),
        skipped=str(sum(bool(check.skipped) for check in checks)),
        errors="0",
    )
    for check in checks:
        seconds = f"{check.seconds:.3f}"
        element = _add(suite, "testcase", classname=check.group, name=check.name, time=seconds)
        if check.failure:
            _add(element, "failure", message=check.failure).text = NOT_XML.sub("", check.details)
        elif check.skipped:
            _add(element, "skipped", message=check.skipped)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="unicode", xml_declaration=True)


def _add(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    cleaned = {name: NOT_XML.sub("", value) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, cleaned)
