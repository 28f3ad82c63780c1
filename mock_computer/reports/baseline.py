"""The baseline: a YAML file of findings that are known, and that fail nothing."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from mock_computer.domain.operations import checked_pattern, selects
from mock_computer.domain.problems import suggestion
from mock_computer.findings import Finding
from mock_computer.hosting.errors import HostingError
from mock_computer.reports.files import writing

ACCEPTED = "in the baseline"
_HEADER = """\
# Findings of mock-computer that are known, and that fail nothing.
# Say why in `reason`. --update-baseline keeps reasons, and does not keep comments.
"""


class BaselineEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    harm: str  # or the id of a case of `conform`
    operation: str = "*"
    test: str = ""  # without one, the entry covers every test
    reason: str | None = ""
    cases: tuple[str, ...] = Field(default=())  # that showed it

    @property
    def key(self) -> tuple[str, str, str]:
        return self.harm, self.operation, self.test

    def __str__(self) -> str:
        place = "" if self.operation == "*" else f" at {self.operation}"
        return f"{self.harm}{place}{f' in {self.test}' if self.test else ''}"


class Baseline:
    def __init__(self, path: Path | None, names: Sequence[str], *, update: bool = False) -> None:
        """`names` are those that a finding can have. Without a path, the baseline is empty."""
        self.path = path
        self.update = update
        self.entries = _read(path, names) if path and (path.exists() or not update) else []
        self._by_name_and_test: dict[tuple[str, str], list[BaselineEntry]] = {}
        for entry in self.entries:
            self._by_name_and_test.setdefault((entry.harm, entry.test), []).append(entry)
        if path and update:
            with writing(self._draft):  # fails now, ahead of the work that would be lost
                self._draft.unlink()

    def apply(
        self, findings: Sequence[Finding], was_checked: Callable[[BaselineEntry], bool]
    ) -> tuple[list[Finding], list[str]]:
        """Returns the findings with the known ones accepted, and a problem for each stale entry.

        `was_checked` says whether this run would have shown an entry. With `update`, the file is
        written, and then every finding is known.
        """
        seen = {entry for finding in findings for entry in self._entries_for(finding)}
        stale = [entry for entry in self.entries if entry not in seen and was_checked(entry)]
        if self.update:
            removed = set(stale)
            self._write([entry for entry in self.entries if entry not in removed], findings)
        marked = [
            replace(finding, accepted=ACCEPTED)
            if finding.fails and (self.update or self._entries_for(finding))
            else finding
            for finding in findings
        ]
        return marked, [
            f"{self.path} lists {entry}, which no longer happens. Remove that entry, or run with "
            "--update-baseline."
            for entry in (() if self.update else stale)
        ]

    def _entries_for(self, finding: Finding) -> list[BaselineEntry]:
        return [
            entry
            for name in (finding.name, finding.leads_to)
            for test in dict.fromkeys((finding.test, ""))
            for entry in self._by_name_and_test.get((name, test), ())
            if selects(entry.operation, finding.operation)
        ]

    @property
    def _draft(self) -> Path:
        assert self.path
        return self.path.resolve().with_name(f".{self.path.name}.{os.getpid()}")

    def _write(self, kept: Iterable[BaselineEntry], findings: Iterable[Finding]) -> None:
        assert self.path
        entries = {entry.key: entry for entry in kept}
        for finding in (finding for finding in findings if finding.fails):
            new = BaselineEntry(harm=finding.name, operation=finding.operation, test=finding.test)
            key = next((entry.key for entry in self._entries_for(finding)), new.key)
            entry = entries.get(key, new)
            cases = sorted({*entry.cases, *finding.cases} - {finding.name})
            entries[key] = entry.model_copy(update={"cases": tuple(cases)})
        written = [
            {
                name: value
                for name, value in entry.model_dump(mode="json").items()
                if name == "reason" or value not in ("", "*", [])
            }
            for _, entry in sorted(entries.items())
        ]
        with writing(self._draft) as file:
            file.write(_HEADER)
            yaml.safe_dump(written, file, sort_keys=False, allow_unicode=True, width=1000)
        self._draft.replace(self.path.resolve())


def _read(path: Path, names: Sequence[str]) -> list[BaselineEntry]:
    try:
        tree = yaml.safe_load(path.read_bytes())
        entries = TypeAdapter(list[BaselineEntry]).validate_python(tree or [])
    except FileNotFoundError:
        raise HostingError(
            f"The baseline {path} does not exist. Add --update-baseline to write it."
        ) from None
    except OSError as error:
        raise HostingError(f"Can't read the baseline {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise HostingError(f"The baseline {path} is not valid YAML: {error}") from None
    except ValidationError as failure:
        raise HostingError(f"The baseline {path} {_mistake(failure)}") from None
    for number, entry in enumerate(entries, start=1):
        where = f"Entry {number} of the baseline {path}"
        if entry.harm not in names:
            hint = suggestion(entry.harm, names)
            raise HostingError(f"{where} has the unknown harm `{entry.harm}`. {hint}")
        try:
            checked_pattern(entry.operation)
        except ValueError as error:
            raise HostingError(f"{where} has `{entry.operation}`, which {error}") from None
    return entries


def _mistake(failure: ValidationError) -> str:
    error = failure.errors()[0]
    keys = ", ".join(f"`{name}`" for name in BaselineEntry.model_fields)
    if len(error["loc"]) < 2:
        return f"must be a list of entries with the keys {keys}."
    position, key = error["loc"][:2]
    return (
        f"has a mistake at `{key}` in entry {int(position) + 1}: {error['msg']}. "
        f"An entry has the keys {keys}."
    )
