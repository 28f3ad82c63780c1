from mock_computer.domain.problems import Problem


def etag(version: int) -> str:
    return f'"v{version}"'


def check_if_match(given: str, version: int, source: str) -> None:
    if not given:
        raise Problem("precondition-required", f"Send the `ETag` of `{source}` as `If-Match`.")
    if given not in (etag(version), "*"):
        detail = f"`If-Match` is stale. Read `{source}` again, and send its `ETag` with the quotes."
        raise Problem("precondition-failed", detail)
