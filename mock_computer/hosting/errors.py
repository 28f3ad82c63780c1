class HostingError(Exception):
    """The message is for the user, and `status` is what to exit with."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


NO_REQUEST = """\
The command made no request to mock-computer, so nothing was checked. The usual causes are:
  - The test runner repeated a cached result.
  - A runner such as tox or turbo dropped the MOCK_COMPUTER_ and PINE_SANDBOX_ variables.
  - A `.env` file overrode them.
  - The program has its endpoint as a constant. It may have talked to Pine's real service.
The program must read MOCK_COMPUTER_URL and MOCK_COMPUTER_TOKEN, or the PINE_SANDBOX_ variables."""
