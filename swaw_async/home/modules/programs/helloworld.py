#!/usr/bin/env python3
"""The built-in module swaw/templates/helloworld."""

import os
import sys

USAGE = "usage: helloworld [NAME]\nGreets NAME, or the world.\n"


def main(arguments: "list[str]") -> int:
    if arguments == ["--help"]:
        sys.stdout.write(USAGE)
        return 0
    if len(arguments) > 1:
        sys.stderr.write(USAGE)
        return 2
    name = arguments[0] if arguments else "World"
    sys.stdout.buffer.write(b"Hello, " + os.fsencode(name) + b"!\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
