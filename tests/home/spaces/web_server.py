"""Serves a directory on loopback. Usage: web_server.py ROOT CONTROL; it prints its port.

Requests are noted in CONTROL/log. While CONTROL/stall names a path, its body stops half way;
while CONTROL/fail does, it is answered with 500. CONTROL/gzip and CONTROL/csv set its headers.
"""

import functools
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

root, control = map(Path, sys.argv[1:])


class Handler(SimpleHTTPRequestHandler):
    def is_named_in(self, name):
        return (control / name).exists() and (control / name).read_text() == self.path

    def send_head(self):
        with open(control / "log", "a") as log:
            log.write(f"{self.command} {self.path}\n")
        return self.send_error(500) if self.is_named_in("fail") else super().send_head()

    def guess_type(self, path):
        return "text/csv" if self.is_named_in("csv") else super().guess_type(path)

    def end_headers(self):
        if self.is_named_in("gzip"):
            self.send_header("Content-Encoding", "gzip")
        super().end_headers()

    def copyfile(self, source, output):
        content = source.read()
        if self.is_named_in("stall"):
            output.write(content[: len(content) // 2])
            (control / "stalled").touch()
            threading.Event().wait()
        output.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


with Server(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
