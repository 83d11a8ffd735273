#!/usr/bin/env python3
"""An SQLite database behind a loopback port: `up`, `sql STATEMENT [EXPECTED]` and `down`."""

import json
import os
import socket
import sqlite3
import subprocess
import sys

# A server that nobody stops gives up by itself.
IDLE_SECONDS = 120


def serve() -> None:
    database = sqlite3.connect("shop.sqlite", isolation_level=None)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(IDLE_SECONDS)
        print(server.getsockname()[1], flush=True)
        while True:
            with server.accept()[0] as client, client.makefile("rw") as stream:
                statement = stream.readline().strip()
                if statement == "SHUTDOWN":
                    server.close()
                    return
                try:
                    print(json.dumps(database.execute(statement).fetchall()), file=stream)
                except sqlite3.Error as error:
                    print(f"error: {error}", file=stream)


def up() -> None:
    # swaw kills what a node leaves behind, unless that has taken a session of its own.
    server = subprocess.Popen(
        [sys.executable, __file__, "serve"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    port = int(server.stdout.readline())
    with open("port", "w") as file:
        print(port, file=file)
    print(f"listening on port {port}")


def ask(statement: str) -> str:
    with open(os.environ["SWAW_INPUT_PORT"]) as file:
        address = ("127.0.0.1", int(file.read()))
    with socket.create_connection(address) as client, client.makefile("rw") as stream:
        print(statement, file=stream, flush=True)
        return stream.read().strip()


def sql(statement: str, expected: str = "[]") -> None:
    answer = ask(statement)
    print(f"{statement} -> {answer}")
    if answer != expected:
        sys.exit(f"expected {expected}")


def down() -> None:
    if "SWAW_INPUT_PORT" in os.environ:  # It is unset if `up` failed.
        ask("SHUTDOWN")
        print("stopped")


{"serve": serve, "up": up, "sql": sql, "down": down}[sys.argv[1]](*sys.argv[2:])
