"""The ways in which a case ends without passing."""


class CaseFailed(Exception):
    """The SDK didn't meet the case's requirement."""

    def __init__(self, expected: str, got: str) -> None:
        super().__init__(f"Expected {expected}. Got {got}{'' if got.endswith(('.', '?')) else '.'}")
        self.expected = expected
        self.got = got


class CaseSkipped(Exception):
    """The case can't check this SDK. The message says why."""


class AdapterLost(Exception):
    """The adapter exited or stayed silent. The SDK may be the cause, so this fails one case."""


class AdapterProtocolError(Exception):
    """The adapter wrote something that the protocol doesn't allow."""
