"""The report as JUnit XML: one test case for each case, and one for each other problem."""

import re
from collections.abc import Iterator
from typing import TextIO
from xml.etree.ElementTree import Element, ElementTree, indent

from mock_computer.findings import Finding
from mock_computer.reports import terminal
from mock_computer.reports.model import Report

_NOT_XML = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(file: TextIO, report: Report) -> None:
    tests = list(_test_cases(report))
    totals = {
        "name": report.title,
        "tests": str(len(tests)),
        "failures": str(sum(test.find("failure") is not None for test in tests)),
        "errors": str(sum(test.find("error") is not None for test in tests)),
        "skipped": str(sum(test.find("skipped") is not None for test in tests)),
        "time": f"{sum(case.seconds for case in report.cases):.3f}",
    }
    root, suite = _element("testsuites", **totals), _element("testsuite", **totals)
    suite.extend([*tests, _element("system-out", "\n".join(terminal.lines(report)))])
    root.append(suite)
    indent(root)
    ElementTree(root).write(file, encoding="unicode", xml_declaration=True)


def _test_cases(report: Report) -> Iterator[Element]:
    failing: dict[str, list[Finding]] = {}
    for finding in report.findings:
        for case_id in finding.cases if finding.fails else ():
            failing.setdefault(case_id, []).append(finding)
    for case in report.cases:
        test = _element("testcase", classname=case.group, name=case.id, time=f"{case.seconds:.3f}")
        details = "\n\n".join(filter(None, [case.description, case.reason, case.replay]))
        if findings := failing.pop(case.id, None):
            test.append(_failure(findings, details))
        elif case.outcome.tone == "unknown":
            test.append(_element("error", details, message=case.reason))
        elif case.outcome.tone == "skipped":
            test.append(_element("skipped", message=case.reason or case.outcome.label))
        elif case.reason or case.findings:
            names = "".join(f" {name}" for name in case.findings)
            test.append(_element("system-out", f"{case.outcome.label}{names}\n{details}"))
        yield test
    for case_id, findings in failing.items():  # such as a finding in a run without any failure
        test = _element("testcase", classname=report.title, name=case_id, time="0")
        test.append(_failure(findings, ""))
        yield test
    for problem in report.problems:
        first_line = problem.partition("\n")[0]
        test = _element("testcase", classname=report.title, name=first_line, time="0")
        test.append(
            _element("failure" if report.status == 1 else "error", problem, message=first_line)
        )
        yield test


def _failure(findings: list[Finding], details: str) -> Element:
    names = (f.name if f.operation == "*" else f"{f.name} at {f.operation}" for f in findings)
    text = "\n\n".join([details, *(finding.text for finding in findings)])
    return _element("failure", text.lstrip(), message=", ".join(names))


def _element(tag: str, text: str = "", /, **attributes: str) -> Element:
    element = Element(tag, {name: _NOT_XML.sub("", value) for name, value in attributes.items()})
    element.text = _NOT_XML.sub("", text)
    return element
