"""What can still be learnt from `.prime` text that does not parse."""

import re

from swaw_async.atoms.grammar import LETTER, STRING_BODY
from swaw_async.atoms.ids import id_fault
from swaw_async.protocol.verbs import KINDS

_HEADER = rf"(?:{'|'.join(KINDS)})[ \t]++[^\s{{}}:]++\s*+\{{"
_ID = rf'(?:id|"id")[ \t]*+:\s*+"?(?P<id>@[{LETTER}.+/-]++)'
# A string counts only if a value could end where it does; otherwise its quote was never closed.
_STRING = rf'"{STRING_BODY}"(?=[ \t]*+(?:[\n,:\]}}]|/[/*]|\Z))|"(?:[^"\\\n]++|\\.)*+"?'
_token = re.compile(
    rf'(?P<header>^{_HEADER})|(?<![\w-]){_ID}"?|(?P<long>"""|(?<!\S)/\*)|{_STRING}'
    r"|(?<!\S)//[^\n]*+|\\.|[{}]",
    re.MULTILINE,
).search
_leading_ids = re.compile(rf"(?<![\w-]){_HEADER}\s*+{_ID}").findall


def skim(text: str, start: int = 0, *, to_the_end: bool = False) -> tuple[list[str], int]:
    """The ids that a broken atom seems to declare, and the offset of the next atom.

    That is a `kind Name {` at the very start of a line, outside strings and comments.
    """
    ids: list[str] = []
    absent: set[str] = set()  # The rest of the text is searched only once for a missing closer.
    at, end = start, len(text)
    depth = 0
    while token := _token(text, at):
        at = token.end()
        if token["header"]:
            if token.start() > start and not to_the_end:
                end = token.start()
                break
            depth = 1
        elif token["id"]:
            if depth <= 1:
                ids.append(token["id"])
        elif token["long"]:
            closer = "*/" if token[0] == "/*" else '"""'
            if closer not in absent and (found := text.find(closer, at)) >= 0:
                at = found + len(closer)
            else:
                absent.add(closer)
        elif token[0] in ("{", "}"):
            depth += 1 if token[0] == "{" else -1
    # A lost quote or brace can hide whole atoms from the walk above.
    ids += _leading_ids(text, start, end)
    return [one for one in dict.fromkeys(ids) if not id_fault(one)], end
