"""`swaw find`."""

from swaw_async.cli.invocation import Invocation, Parser, split_at_dashes, whole_number
from swaw_async.cli.run.summary import swaw_command
from swaw_async.protocol.help_text import LANGUAGES, help_line

SUMMARY = "Search node ids and help, in English and Chinese"


async def main(call: Invocation) -> int:
    parser = Parser("swaw find", "Searches node ids and help, and lists the best matches first.")
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="plain words; there are no operators")
    limit = "how many to show (default: 20)"
    add("-n", "--limit", type=whole_number(1), default=20, metavar="N", help=limit)
    add("--language", choices=LANGUAGES, help="of the summaries (default: that of the words)")
    parser.flag("--refresh", "first look at every node, however large the maps are")
    parser.flag("--json", "print the matches as JSON")
    own, literal = split_at_dashes(call.words)
    # argparse takes only one stretch of positional words, and options may stand among these.
    options, later = parser.parse_known_args(own)
    parser.read([word for word in later if word.startswith("-")])
    words = " ".join([*options.words, *later, *literal])
    found = await call.open_home().find(
        words, limit=options.limit, language=options.language, refresh=options.refresh
    )
    if options.json:
        call.console.json(found.to_json())
        return 0
    if not found.up_to_date:
        command = swaw_command(call, "find", "--refresh")
        call.console.err(
            f"[NOTE] only part of the index of {found.indexed:,} nodes was refreshed, so recent "
            f"changes may be missing; `{command}` looks at every node"
        )
    if not words.strip():
        call.console.out(f"Indexed {found.indexed:,} nodes")
    elif not found.matches:
        call.console.err("No node matches; try other words, or browse with `swaw core/.help`.")
    else:
        if not found.every_word:
            call.console.err("No node has all of these words; these have some.")
        call.console.out("\n".join(help_line(*match) for match in found.matches))
        if found.more:
            call.console.err("There are more; add a word, or raise --limit.")
    return 0
