"""The secrets of a Run, and the forms in which their values may show in output."""

import base64
import contextlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from urllib.parse import quote

from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import variables_named
from swaw_async.supervisor.output.joined_text import JoinedText
from swaw_async.system.streams import LINE_DOWN

# The longest comes first.
Secrets = tuple[bytes, ...]
# A shorter part of a value, such as the line `},`, stands in any output by chance.
_SHORTEST_PART = 4
# A key is often kept in one line with `\n` in it, which `echo` and JSON readers turn into lines.
_LINE_END = re.compile(r"\r?\n|\r|\\n")
_is_secret_field = re.compile(r"(?i)(?!.*ur[il]$).*(key|secret|pass|token|auth$|credential)").match
_JOINED_BY = ("\n", "\r\n", LINE_DOWN, " ", "")
# What URL encoders leave alone: in a query, a path, JavaScript, Java, a password and a whole URL.
_KEPT_IN_URLS = ("", "/", "!'()*", "*", "!$&'()*+,;=", "!#$&'()*+,/:;=?@")


def secret_names(plan: Plan) -> set[str]:
    """The names and patterns of a whole Run. Every module gets the caller's environment."""
    distinct = {id(node.settings): node.settings for node in plan.nodes_and_probes}.values()
    return {name for settings in distinct for name in settings.secrets}


def secret_values(plan: Plan) -> Secrets:
    names = secret_names(plan)
    if not names:
        return ()
    tables = {id(node.settings): node.settings.env for node in plan.nodes_and_probes}.values()
    given = plan.request.caller.environment, *plan.env_files.values()
    return secret_forms(names, [*given, *tables])


def secret_forms(names: Collection[str], environments: Iterable[Mapping[str, str]]) -> Secrets:
    """Every form of the values of these variables."""
    values = {one[name] for one in environments for name in variables_named(names, one)}
    forms = {form for value in values for form in forms_of(value)}
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def _has_bytes(text: str) -> bool:
    return not re.search("[\ud800-\udfff]", text)


def _secret_fields(value: str) -> list[str]:
    """The fields of a value in JSON whose names say that they are secret."""
    found: list[str] = []

    def note(pairs: list[tuple[str, object]]) -> None:
        texts = (one for name, one in pairs if isinstance(one, str) and _is_secret_field(name))
        found.extend(one for one in texts if len(one) >= _SHORTEST_PART and _has_bytes(one))

    with contextlib.suppress(ValueError, RecursionError):
        json.loads(value, object_pairs_hook=note)
    return found


def forms_of(value: str) -> set[bytes]:
    """What a value, or a secret field of it, may look like in a `JoinedText`."""
    return {form for text in (value, *_secret_fields(value)) for form in _forms_of_text(text)}


def _forms_of_text(value: str) -> set[bytes]:
    """A blank value is no secret."""
    stripped = value.strip()  # Shells drop a trailing newline.
    if not stripped:
        return set()
    lines = _LINE_END.split(stripped)
    texts = {stripped, *(separator.join(lines) for separator in _JOINED_BY)}
    texts |= {line for line in map(str.strip, lines) if len(line) >= _SHORTEST_PART}
    texts |= {" ".join(text.split()) for text in texts if text.strip()}  # As `echo $KEY` prints it.
    forms = {os.fsencode(form) for text in texts if text.strip() for form in _quoted_forms(text)}
    raw = os.fsencode(stripped)
    forms.update(map(os.fsencode, _escaped_forms(stripped)), _url_forms(raw), _base64_lines(raw))
    for text in {stripped, " ".join(stripped.split()), "\n".join(lines), "\r\n".join(lines)}:
        forms.update(_base64_forms(os.fsencode(text)))
    return {JoinedText(form).joined for form in forms} - {b""}


def _quoted_forms(text: str) -> Iterator[str]:
    yield text
    yield json.dumps(text)[1:-1]
    yield json.dumps(text, ensure_ascii=False)[1:-1]
    yield text.replace("'", r"'\''")  # As `set -x` prints it.


def _escaped_forms(text: str) -> Iterator[str]:
    """Rarer forms. Each one slows masking down, so a single line does not get them."""
    in_json = json.dumps(text, ensure_ascii=False)[1:-1]
    yield json.dumps(text)[1:-1].replace("/", r"\/")  # PHP
    yield re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", in_json)  # Go
    yield repr(text)[1:-1]
    yield text.replace("'", """'"'"'""")  # dash, and Python's shlex
    yield re.sub(r'[$"\\`]', r"\\\g<0>", text)  # bash's `export -p`
    yield re.sub(r"""[ !"$&'()*,;<>?[\\\]^`{|}]|^[#~]""", r"\\\g<0>", text)  # bash's `printf %q`


def _base64_lines(raw: bytes) -> Iterator[bytes]:
    """The lines that `base64` and `openssl base64` make of it, which may each get a prefix."""
    encoded = base64.b64encode(raw)[: len(raw) * 8 // 6]
    for width in (76, 64) if len(encoded) > 64 else ():
        lines = (encoded[at : at + width] for at in range(0, len(encoded), width))
        yield from (line for line in lines if len(line) >= _SHORTEST_PART)


def _url_forms(raw: bytes) -> Iterator[bytes]:
    for encoded in {quote(raw, kept) for kept in _KEPT_IN_URLS}:
        for form in {encoded, encoded.replace("%20", "+")}:
            for with_tilde in {form, form.replace("~", "%7E")}:
                yield with_tilde.encode()
                yield re.sub("%..", lambda escape: escape[0].lower(), with_tilde).encode()


def _base64_forms(raw: bytes) -> Iterator[bytes]:
    """For each offset within a longer text, the characters that depend on `raw` alone."""
    for offset in range(3):
        first, end = (offset * 8 + 5) // 6, (offset + len(raw)) * 8 // 6
        if end - first >= _SHORTEST_PART:
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                yield encode(bytes(offset) + raw)[first:end]
