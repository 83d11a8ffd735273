"""Annotations that tell a JSON Schema what a validator does. Pydantic ignores them."""

from typing import Any


class Keywords:
    """JSON Schema keywords that are added to those of the annotated type."""

    def __init__(self, *, unless: str | None = None, **keywords: Any) -> None:
        """`unless` is a pattern that the text must not have. Not every editor reads `(?!...)`."""
        self.keywords = {**keywords, "not": {"pattern": unless}} if unless else keywords


class AlsoWritten:
    """Another type that a validator accepts, and turns into the annotated one."""

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation


NOT_EMPTY_TEXT = Keywords(minLength=1)
NOT_EMPTY_LIST = Keywords(minItems=1)
