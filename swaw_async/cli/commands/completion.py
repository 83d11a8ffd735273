"""`swaw completion`."""

from swaw_async.cli.completion.scripts import SCRIPTS
from swaw_async.cli.invocation import Invocation, Parser

SUMMARY = "Print the tab-completion script for a shell"
_LOADING = """Put one of these in your shell's start-up file:
  bash        eval "$(swaw completion bash)"
  zsh         eval "$(swaw completion zsh)"    (after compinit)
  fish        swaw completion fish | source
  powershell  swaw completion powershell | Out-String | Invoke-Expression"""


async def main(call: Invocation) -> int:
    description = "Prints a script that completes commands, options, node ids, methods and Runs."
    parser = Parser("swaw completion", description, epilog=_LOADING)
    parser.add_argument("shell", choices=SCRIPTS)
    call.console.out(SCRIPTS[parser.read(call.words).shell].rstrip())
    return 0
