"""`swaw find`."""

from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.help_text import help_line


async def run(call: Invocation) -> int:
    words = " ".join([*call.options.words, *call.options.passed])
    found = await call.open_home().find(words, **call.given("limit", "language", "refresh"))
    if call.options.json:
        call.console.json(found.to_json())
        return 0
    if not found.up_to_date:
        command = call.suggest("find", "--refresh")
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
