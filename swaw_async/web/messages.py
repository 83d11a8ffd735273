"""What the page may ask, and the form of the answers."""

import json
import shlex
import sys
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import Response

from swaw_async.protocol.errors import refuse

_BODY_LIMIT = 1024 * 1024
Count = Annotated[int, Field(ge=0, lt=2**53)]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)


class DirectoryQuestion(Question):
    node: str | None = None


class GlimpseQuestion(Question):
    nodes: Annotated[list[str], Field(max_length=256)]
    language: str = "en"


class NodeQuestion(Question):
    node: str
    language: str = "en"


class PlanQuestion(Question):
    """`arguments` and `skip` are words, quoted as for a POSIX shell."""

    node: str
    mode: Literal["tree", "parent-success", "no-structure", "node"] = "tree"
    arguments: str = ""
    skip: str = ""


class StartOrder(PlanQuestion):
    """`digest` names the plan that the user saw."""

    digest: str
    jobs: Annotated[int, Field(ge=1, lt=10**9)] | None = None
    fail_fast: bool = False


class CancelOrder(Question):
    force: bool = False


class ResumeOrder(Question):
    rerun: list[str] = Field(default_factory=list)
    reuse_all: bool = False


class HistoryQuestion(Question):
    limit: Annotated[int, Field(ge=1, le=100_000)] = 200


class EventsQuestion(Question):
    skip: Count = 0


class LogQuestion(Question):
    """The page that begins at `start`, or ends at `end`; with neither, the last."""

    node: str
    kind: Literal["stdout", "stderr", "jsonl"] = "stdout"
    attempt: Annotated[int, Field(ge=1, lt=10**9)] = 1
    start: Count | None = None
    end: Count | None = None


Asked = TypeVar("Asked", bound=Question)


async def read(request: Request, model: type[Asked]) -> Asked:
    """The query of a GET, or the JSON body of a POST."""
    try:
        if request.method != "POST":
            return model.model_validate(dict(request.query_params))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _BODY_LIMIT:
                raise refuse("too-large", "the request is larger than 1 MiB; send less")
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the request"
        raise refuse("usage", f"{place}: {first['msg']}; correct it and try again") from None


def words_of(text: str, field: str) -> list[str]:
    """Nothing is expanded. On Windows a backslash is part of a path, and escapes nothing."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError as error:
        step = "close the quote, or put the character in quotes"
        raise refuse("usage", f"{field}: {str(error).lower()}; {step}") from None


def encoded(document: object) -> bytes:
    """ASCII, since arguments and paths may hold lone surrogates."""
    return json.dumps(document, separators=(",", ":")).encode()


def answer(document: object, status: int = 200) -> Response:
    return Response(encoded(document), status, media_type="application/json")
