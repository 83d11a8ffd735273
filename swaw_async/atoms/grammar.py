"""The patterns of the `.prime` language.

Every repetition is possessive or bounded, so no pattern backtracks far. A group that is repeated
possessively is atomic too, since Python before 3.11.5 keeps what a failed turn has matched.
"""

import re

from swaw_async.graph.checks.edges import MUST_AVOID, MUST_INCLUDE
from swaw_async.protocol.verbs import KINDS, VERBS

# `\w` leaves out combining marks. These ranges hold them all; `id_fault` is exact.
LETTER = (
    r"\w\u0300-\u1dff\u20d0-\u20ff\u2cef-\u2dff\u302a-\u302f\u3099\u309a\ua66f-\uabff\ufb1e"
    r"\ufe00-\ufe0f\ufe20-\ufe2f\U00010000-\U0001efff\U000e0100-\U000e01ef"
)
_STRING_BODY = r'(?>[^"\\]++|\\(?s:.))*+'
_LINE_STRING_BODY = r'(?>[^"\\\n]++|\\.)*+'
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_SPACE = r"[^\S\n]"
_KEY = rf'(?:([\w@$#%*.+-][{LETTER}@$#%*.+/?-]*+)|"({_LINE_STRING_BODY})"){_SPACE}*+'
_WORD = rf"@?[{LETTER}.+-]++(?>/[{LETTER}.+-]++)*+"
_LITERAL = r"(?:[+-]?\d[\d._]*+(?:[eE][+-]?\d++)?|true|false)"
_END = r"[\n,\]}]|//|/\*|\Z"
_NAMES = (*VERBS, "related-atoms", "contract", "composition", MUST_INCLUDE, MUST_AVOID, "id")
# The fields that swaw acts on. Taking one for part of a text would lose an edge unseen.
_RESERVED = "(?:" + "|".join(name.replace("-", "[-_]") for name in _NAMES) + ")"
# A further key on the same line. `3:1`, `a:hover` and `https://` are none.
_NEXT_KEY = rf'{_KEY}:(?=[\s"@\[{{])|(?:{_RESERVED}|"{_LINE_STRING_BODY}"){_SPACE}*+:(?!:)'
_BOUND = r'(?>[^][(){}"\n,]++|\([^()\n]{0,80}+\))++'
_BLANK = r'(?!\s*+\})(?>[^{}\n:"/]++|/(?![/*]))++'
_RAW_MARK = r'[\n,()\[\]{}"]|(?<=\s)/[/*]|(?<=\w)<[\w ,.|<\[\]]{0,80}+>'
_NAME = rf"[{LETTER}.-]++"
# `unit Name : Kind {` and `prime Name extends Kind {`, whose `extends Kind` is optional.
_SUCCESSOR_HEADER = (
    rf"(?:unit\s++{_NAME}\s*+:\s*+{_WORD}|prime\s++{_NAME}(?:\s++extends\s++{_WORD})?)"
)

gap = re.compile(rf"(?>\s++|{_COMMENT})*+").match
gap_or_commas = re.compile(rf"(?>[\s,]++|{_COMMENT})*+").match
header = re.compile(rf"([\w-]++)(?:\s++([{LETTER}.-]++))?").match
# It may follow decorators, such as `@sealed`.
successor_header = re.compile(
    rf"(?>@\w++\s++)*+(?P<header>{_SUCCESSOR_HEADER})(?>\s++|{_COMMENT})*+\{{"
).match
key = re.compile(rf"{_KEY}(?::|(?=\{{))").match
next_key = re.compile(_NEXT_KEY).match
reserved_key = re.compile(rf'"?{_RESERVED}"?{_SPACE}*+[:{{]').match
string = re.compile(rf'"({_STRING_BODY})"').match
line_string = re.compile(rf'"{_LINE_STRING_BODY}"').match
long_string = re.compile(r'"""((?s:.*?))"""(?!")').match
word = re.compile(_WORD).match
reference = re.compile(rf"(?=@){_WORD}").fullmatch
# Most values are a word or a simple string with nothing after it, and take this one match.
simple_value = re.compile(rf'(?:"([^"\\\n]*+)"|({_WORD}))(?=[\n,\]}}])').match
literal = re.compile(_LITERAL).fullmatch
next_literal = re.compile(rf"{_SPACE}++{_LITERAL}(?:\s|{_END})").match
block_start = re.compile(rf"\|[+-]?{_SPACE}*+(?://[^\n]*+)?\n").match
has_space = re.compile(r"[ \t]").search
line = re.compile(rf"({_SPACE}*+)([^\n]*+)\n?").match
margin = re.compile(r"[ \t]{0,400}+").match
escape = re.compile(r'\\([nt\\"])').sub

# What may follow a whole value on its line. Commas are optional, so the next item may.
ends_field = re.compile(rf"{_SPACE}*+(?:{_END}|{_NEXT_KEY})").match
ends_word_item = re.compile(rf"{_SPACE}*+(?:{_END})").match
ends_item = re.compile(rf'{_SPACE}*+(?:{_END})|{_SPACE}++["@\[{{]').match
# `key:value` or `key { ... }`, which counts only after a value that cannot be the start of prose.
tight_field = re.compile(
    rf'{_SPACE}++(?=[\w"]){_KEY}(?::(?!//|:)|\{{\s*+(?:\}}|/[/*]|[^\s:{{}}]++\s*+[:{{]))'
).match
lacks_colon = re.compile(rf'{_SPACE}*+{_RESERVED}{_SPACE}*+["@\[=：]').match
continues_type = re.compile(rf"\[\]|{_SPACE}*+(?:[|&?]|[-=]>)").match
row_item = re.compile(rf'(?:"({_LINE_STRING_BODY})"|({_WORD}))(?:{_SPACE}++|\Z)').match

# `[0, 1)`, but not `[a, 1) first]`.
interval = re.compile(
    rf"\[{_BOUND},{_BOUND}\)(?:(?={_SPACE}*+[,\]}}])|(?![^][\n]{{0,200}}+\]))"
).match
placeholder = re.compile(rf"\{{{_BLANK}\}}|\{{\{{{_BLANK}\}}\}}").match
raw_mark = re.compile(_RAW_MARK).search
raw_mark_or_field = re.compile(rf"{_RAW_MARK}|(?<=[\s;]){_RESERVED}:").search

# These find the atoms and ids in text that does not parse.
_HEADER = rf"(?:(?:{'|'.join(KINDS)})[ \t]++[^\s{{}}:]++|{_SUCCESSOR_HEADER})\s*+\{{"
_ID = rf'(?:id|"id")[ \t]*+:\s*+"?(?P<id>@[{LETTER}.+/-]++)'
# A string counts only if a value could end where it does; otherwise its quote was never closed.
_STRING = rf'"{_STRING_BODY}"(?=[ \t]*+(?:[\n,:\]}}]|/[/*]|\Z))|"{_LINE_STRING_BODY}"?'
skim_token = re.compile(
    rf'(?P<header>^{_HEADER})|(?<![\w-]){_ID}"?|(?P<long>"""|(?<!\S)/\*)|{_STRING}'
    r"|(?<!\S)//[^\n]*+|\\.|[{}]",
    re.MULTILINE,
).search
leading_ids = re.compile(rf"(?<![\w-]){_HEADER}\s*+{_ID}").findall
