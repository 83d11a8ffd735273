"""The failures of a remote for which there is better advice than to check the connection."""

from collections.abc import Iterator


class RemoteFault(Exception):
    """A cause and the next step. Whoever catches it adds the mount and what was being done."""

    def __init__(self, cause: str, step: str) -> None:
        super().__init__(f"{cause}; {step}")


def with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and those that it was raised from, as fsspec wraps the errors of its libraries."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
