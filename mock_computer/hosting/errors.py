class HostingError(Exception):
    """The message is for the user, and `status` is what to exit with."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


NO_REQUEST = (
    "The command made no request to its project, so nothing was checked. Have it read "
    "MOCK_COMPUTER_URL and MOCK_COMPUTER_TOKEN, or the PINE_SANDBOX_ variables."
)
