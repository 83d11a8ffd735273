"""Takes web addresses apart and compares them."""

import functools
import re
from urllib.parse import quote, unquote, urlsplit

encoded = functools.partial(quote, safe="%/:?=&@[]!$'()*+,;", errors="surrogateescape")
decoded = functools.partial(unquote, errors="surrogateescape")
_INDEX_FILE = re.compile(r"(?<=/)(index|default)\.(html?|php|aspx?|jsp|cgi)$", re.I)


def origin(url: str) -> str:
    """The scheme, host and port, in one spelling."""
    scheme, host, *_ = urlsplit(url.lower())
    return f"{scheme}://" + host.removesuffix(":443" if scheme == "https" else ":80")


def is_same_server(url: str, other: str) -> bool:
    """Whether `other` has the origin of `url`, or is the same host with TLS added."""
    first, second = urlsplit(url), urlsplit(other)
    adds_tls = (first.scheme, second.scheme) == ("http", "https")
    return origin(url) == origin(other) or (adds_tls and first.hostname == second.hostname)


def path_of(url: str) -> str:
    return decoded(urlsplit(url).path)


def name_of(url: str) -> str:
    """The last name in the path, be it a file's or a directory's."""
    return path_of(url).rstrip("/").rpartition("/")[2]


def extension_of(url: str) -> str:
    """Such as `.csv`. The end of a version, as in `v1.2`, is none."""
    found = re.search(r"\.[0-9]?[a-z][a-z0-9]*$", name_of(url).lower())
    return found[0] if found else ""


def as_directory(url: str) -> str:
    """The directory that a page at this address lists, decoded and with a final slash."""
    return origin(url) + _INDEX_FILE.sub("", path_of(url)).rstrip("/") + "/"


def parameters_of(url: str) -> dict[str, str]:
    """The query, with its names in lower case. Apache separates parameters with `;`."""
    pairs = [one.partition("=") for one in re.split("[&;]", urlsplit(url).query) if one]
    return {decoded(name).lower(): decoded(value) for name, _, value in pairs}


def shown(url: str) -> str:
    """The address for a message, without the parts in which a server puts tokens."""
    page = re.search(r"[?&]((page|offset)=[0-9]+)(&|$)", url)
    return re.sub(r"://[^/]*@", "://", re.split("[?#;]", url)[0]) + (f"?{page[1]}" if page else "")
