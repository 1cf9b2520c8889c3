"""The exceptions that gelato raises."""


class Error(Exception):
    """What is wrong, with what to do about it and the file and line at fault, where those are known."""

    def __init__(self, message: str, hint: str | None = None, place: str | None = None) -> None:
        super().__init__(message, hint, place)
        self.message, self.hint, self.place = message, hint, place

    def __str__(self) -> str:
        place = f"{self.place}: " if self.place else ""
        hint = f"\nhint: {self.hint}" if self.hint else ""
        return f"{place}{self.message}{hint}"


class InvalidError(Error, ValueError):
    """The data, the pipeline or the request is wrong, and nothing was run."""


class FailedError(Error, RuntimeError):
    """The work itself failed."""
