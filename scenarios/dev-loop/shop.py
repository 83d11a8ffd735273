"""A web page that lists the stock in Redis. The ports come from DB_PORT and WEB_PORT."""

import os
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer

TITLE = "In stock"


def redis(*command):
    words = ["redis-cli", "-e", "-p", os.environ["DB_PORT"], *command]
    return subprocess.check_output(words, text=True).splitlines()


def stock():
    words = redis("HGETALL", "stock")
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def page():
    return "".join([f"{TITLE}\n", *(f"{count} {name}\n" for name, count in stock().items())])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = page().encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ["WEB_PORT"])), Handler).serve_forever()
