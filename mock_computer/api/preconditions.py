"""Helpers for the `ETag` and `If-Match` headers."""

from mock_computer.domain.problems import Problem


def etag(version: int) -> str:
    return f'"v{version}"'


def check_if_match(given: str, version: int, source: str) -> None:
    if not given:
        raise Problem(
            "precondition-required",
            f"The `If-Match` header is required. Send the `ETag` from `{source}`.",
        )
    if given not in (etag(version), "*"):
        detail = (
            "`If-Match` is stale. "
            f"Request `{source}` again, and send its `ETag`, including the quotes."
        )
        raise Problem("precondition-failed", detail)
