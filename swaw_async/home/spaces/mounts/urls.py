"""What a mount's source may look like, and keeping credentials out of it."""

import os
import re
from urllib.parse import unquote

from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import refuse

# Before an `@` these put a login name or a container. Elsewhere it is likely to be a token.
_NAME_BEFORE_AT = ("ftp", "sftp", "ssh", "smb", "hdfs", "webhdfs", "abfs", "abfss", "az", "oci")
# Here `a:b@c` is a repository and a revision.
_REPOSITORIES = ("github", "git")
# One word of a parameter's name. It may be several run together, as in `apikey` or `jsessionid`.
_SECRET_WORD = re.compile(
    r"[a-z]*(key|sig|signature|secret|cred|credential|password|passwd|passphrase|pwd)s?"
    r"|[a-z]*(key|token|secret|jwt|auth|session|sess)(id|code|value|hash|data|str|string)?"
    r"|(user|db|api|app|admin|key)?pass(code|hash)?|auth[nz]|authori[sz]ation|authentication"
    r"|sign|hmac|sas|pw"
)
_ORDINARY_WORD = re.compile(r"(mon|don|tur|hoc|joc|whis|lac|hot|turn)keys?|(pos|ob)session|sacred")
_ORDINARY_NAME = re.compile(
    r"(sort|order|group|partition|row|foreign|primary)[-_.]?keys?|key[-_]?words?", re.I
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PHRASE_OR_TIME = re.compile(
    r"[A-Za-z][a-z]*([-+_]([A-Za-z][a-z]*|v?[0-9]{1,4}))+|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.+Z-]+"
)
_OPAQUE_LENGTH = 24


def chain(url: str) -> list[str]:
    """The links of a URL such as `zip::https://host/data.zip`. An IPv6 address is not split."""
    return re.split(r"::(?![0-9A-Fa-f:.]*\])", url)


def local_directory(source: str) -> str | None:
    """The path, if the source names this machine's own file system."""
    if len(chain(source)) > 1:
        return None
    protocol, separator, rest = source.partition("://")
    if not separator:
        return source
    if protocol not in ("file", "local"):
        return None
    return rest[1:] if os.name == "nt" and re.match(r"/[A-Za-z]:", rest) else rest


def anchored(url: str, caller: Caller) -> str:
    """The URL, with the local file at the end of a chain named from anywhere."""
    *outer, last = chain(url)
    path = local_directory(last)
    return url if path is None else "::".join([*outer, caller.absolute(path)])


def _is_secret_name(name: str) -> bool:
    """Whether a word of the name says so: `api_key` and `accessToken`, but not `keyword`."""
    if _ORDINARY_NAME.fullmatch(name):
        return False
    # The whole name counts as a word too, for a spelling such as `PassWord` or `APIkey`.
    words = [word.lower() for word in (name, *_WORDS.findall(name))]
    secret_words = filter(_SECRET_WORD.fullmatch, words)
    return name.lower() == "code" or any(not _ORDINARY_WORD.fullmatch(one) for one in secret_words)


def _is_opaque(value: str) -> bool:
    """Whether a value is long enough to be a token, and is no list, phrase or time."""
    parts = re.split("[ ,]", value)
    return any(len(one) >= _OPAQUE_LENGTH and not _PHRASE_OR_TIME.fullmatch(one) for one in parts)


def _holds_secret(link: str) -> bool:
    protocol, separator, rest = link.partition("://")
    if not separator:
        return bool(re.match(r"[^/\\:]{2,}:[^/\\]*@", link))
    login, at, _ = rest.partition("/")[0].rpartition("@")
    is_known_form = protocol in _REPOSITORIES or (protocol in _NAME_BEFORE_AT and ":" not in login)
    if at and not is_known_form:
        return True
    # A password with a slash in it ends the host early, and stands where a port would.
    if protocol not in _REPOSITORIES and re.match(r"[^/\[]*:(?![0-9]*/).*@", rest):
        return True
    if not re.search(r"[?#;]", rest):
        return False
    for parameter in re.split(r"[?&#;]", rest)[1:]:
        name, equals, value = unquote(parameter).partition("=")
        is_opaque = _is_opaque(value if equals else name) and name != "versionId"
        if (equals and _is_secret_name(name)) or is_opaque:
            return True
    return False


def refuse_secrets(text: str) -> None:
    """Refuses a URL that holds a credential. The message repeats no part of it."""
    if any(map(_holds_secret, chain(text))):
        cause = "the URL holds what looks like a password, token or signature, and would be stored"
        step = "take it out and give credentials in the environment"
        examples = "AWS_ACCESS_KEY_ID or FSSPEC_<PROTOCOL>_<OPTION>"
        raise refuse("secret-in-url", f"{cause}; {step}, such as {examples}")


def without_secrets(message: str) -> str:
    """A library's message without logins and queries, as it may quote a signed redirection."""
    message = re.sub(r"://[^\s/]*@", "://", message)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", message)
