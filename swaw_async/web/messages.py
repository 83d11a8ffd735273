"""What the page may ask, and the form of the answers."""

import json
import shlex
import sys
from typing import Annotated, Literal, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import Response

from swaw_async.api.run_files import LogKind
from swaw_async.cli.values import one_value_each
from swaw_async.protocol.errors import printable, quoted, refuse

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


class FindQuery(Parameters):
    words: str
    language: str | None = None


class CallQuery(Parameters):
    """What is called. `params` and `names` are words, quoted as for a shell.

    With `names`, the call is that of `swaw run`, and they take the place of `node` and `mode`.
    """

    node: str
    mode: Literal["tree", "parent-success", "no-structure", "node"] = "tree"
    params: str = ""
    names: str = ""


class PlanQuery(CallQuery):
    """What to plan. `arguments` and `skip` are words too."""

    arguments: str = ""
    skip: str = ""


class ComparedPlanQuery(PlanQuery):
    """`since` is the digest of the plan that the user last accepted."""

    since: str | None = None


class PictureQuery(PlanQuery):
    """With `digest`, the picture is that of the plan which was shown."""

    digest: str | None = None


class Answer(Parameters):
    """`confirmed` repeats the questions to which the user has said yes."""

    confirmed: list[str] = Field(default_factory=list)


class StartBody(PlanQuery, Answer):
    """What to run. `digest` names the plan that the user saw."""

    digest: str
    jobs: Annotated[int, Field(ge=1, lt=10**9)] | None = None
    fail_fast: bool = False
    audit: bool = False


class CancelBody(Parameters):
    force: bool = False


class RepeatBody(Answer):
    """`digest` names the preview that the user saw."""

    digest: str | None = None


class ResumeBody(RepeatBody):
    rerun: list[str] = Field(default_factory=list)
    reuse_all: bool = False


class HistoryQuery(Parameters):
    """Runs with all the `words`, that began from `since` and before `until`, in Unix ms."""

    limit: Annotated[int, Field(ge=1, le=100_000)] = 200
    words: str = ""
    state: Literal["running", "succeeded", "failed", "cancelled", "interrupted"] | None = None
    since: int = 0
    until: int = 2**53


class EventsQuery(Parameters):
    skip: Count = 0


class LogQuery(Parameters):
    node: str
    kind: LogKind = "stdout"
    attempt: Annotated[int, Field(ge=1, lt=10**9)] = 1


class LogSearchQuery(LogQuery):
    find: Annotated[str, Field(max_length=200)] = ""


class LogPageQuery(LogSearchQuery):
    """The page that begins at `start`, ends at `end` or has the match `at`; else the last."""

    start: Count | None = None
    end: Count | None = None
    at: Count | None = None


class FilesQuery(Parameters):
    """`path` is from the Run's directory, with percent escapes, as a name need not be UTF-8."""

    path: str
    skip: Count = 0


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
    """The values of the form's parameters."""
    params = []
    for word in words_of(text, "Other values"):
        name, equals, value = word.partition("=")
        if not (name and equals):
            step = "write name=value, and put a value with spaces in quotes"
            raise refuse("usage", f"Other values: {quoted(word)} sets no parameter; {step}")
        params.append((name, value))
    return one_value_each(params)


def encode(document: object) -> bytes:
    """Compact JSON in ASCII, since arguments and paths may hold lone surrogates."""
    return json.dumps(document, separators=(",", ":")).encode()


def json_response(document: object, status: int = 200) -> Response:
    return Response(encode(document), status, media_type="application/json")


def attachment(name: str) -> dict[str, str]:
    """The header by which a browser saves an answer under this name."""
    return {
        "content-disposition": f"attachment; filename*=utf-8''{quote(printable(name), safe='')}"
    }
