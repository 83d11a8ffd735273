"""What the page may ask, and the form of the answers."""

import json
import shlex
import sys
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import Response

from swaw_async.cli.values import one_value_each
from swaw_async.protocol.errors import quoted, refuse

_BODY_LIMIT = 1024 * 1024
Count = Annotated[int, Field(ge=0, lt=2**53)]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)


class DirectoryQuery(Parameters):
    node: str | None = None


class SummariesBody(Parameters):
    nodes: Annotated[list[str], Field(max_length=256)]
    language: str = "en"


class NodeQuery(Parameters):
    node: str
    language: str = "en"


class PlanQuery(Parameters):
    """What to plan. `arguments`, `params`, `skip` and `names` are words, quoted as for a shell.

    With `names`, the plan is that of `swaw run`, and they take the place of `node` and `mode`.
    """

    node: str
    mode: Literal["tree", "parent-success", "no-structure", "node"] = "tree"
    arguments: str = ""
    params: str = ""
    skip: str = ""
    names: str = ""


class Answer(Parameters):
    """`confirmed` repeats the questions to which the user has said yes."""

    confirmed: list[str] = Field(default_factory=list)


class StartBody(PlanQuery, Answer):
    """What to run. `digest` names the plan that the user saw."""

    digest: str
    jobs: Annotated[int, Field(ge=1, lt=10**9)] | None = None
    fail_fast: bool = False


class CancelBody(Parameters):
    force: bool = False


class ResumeBody(Answer):
    rerun: list[str] = Field(default_factory=list)
    reuse_all: bool = False


class HistoryQuery(Parameters):
    limit: Annotated[int, Field(ge=1, le=100_000)] = 200


class EventsQuery(Parameters):
    skip: Count = 0


class LogQuery(Parameters):
    """The page that begins at `start`, or ends at `end`; with neither, the last."""

    node: str
    kind: Literal["stdout", "stderr", "jsonl"] = "stdout"
    attempt: Annotated[int, Field(ge=1, lt=10**9)] = 1
    start: Count | None = None
    end: Count | None = None


Model = TypeVar("Model", bound=Parameters)


async def parse(request: Request, model: type[Model]) -> Model:
    """The query of a GET, or the JSON body of a POST."""
    try:
        if request.method != "POST":
            return model.model_validate(dict(request.query_params))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _BODY_LIMIT:
                raise refuse("too-large", "the request is larger than 1 MiB; send less")
        return model.model_validate_json(body or b"{}")
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the request"
        raise refuse("usage", f"{place}: {first['msg']}; correct it and try again") from None


def words_of(text: str, field: str) -> list[str]:
    """Splits a field into words, and expands nothing. On Windows a backslash is no escape."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if sys.platform == "win32":
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError as error:
        step = "close the quote, or put the character in quotes"
        raise refuse("usage", f"{field}: {str(error).lower()}; {step}") from None


def params_of(text: str) -> dict[str, str]:
    """The values in the field Parameters."""
    params = []
    for word in words_of(text, "Parameters"):
        name, equals, value = word.partition("=")
        if not (name and equals):
            step = "write name=value, and put a value with spaces in quotes"
            raise refuse("usage", f"Parameters: {quoted(word)} sets no parameter; {step}")
        params.append((name, value))
    return one_value_each(params)


def encode(document: object) -> bytes:
    """Compact JSON in ASCII, since arguments and paths may hold lone surrogates."""
    return json.dumps(document, separators=(",", ":")).encode()


def json_response(document: object, status: int = 200) -> Response:
    return Response(encode(document), status, media_type="application/json")
