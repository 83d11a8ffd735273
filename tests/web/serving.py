"""A real `swaw ui`, and plain requests to it."""

import http.client
import json
from urllib.parse import urlencode, urlsplit

from tests.support import finish


class Ui:
    def __init__(self, project, *words, env=None):
        self.project = project
        self.process = project.popen("ui", *(words or ["--no-browser"]), env=env)
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url.startswith("http://127.0.0.1:"), finish(self.process).err
        self.port, self.root = urlsplit(self.url).port, urlsplit(self.url).path

    def request(self, path, body=None, headers=()):
        """The response, with its `body`. `path` is taken as it is, so it may lack the token."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request("GET" if body is None else "POST", path, body, dict(headers))
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def get(self, call, **values):
        return json.loads(self.request(f"{self.root}api/{call}?{urlencode(values)}").body)

    def post(self, call, **values):
        return json.loads(self.request(f"{self.root}api/{call}", json.dumps(values)).body)

    def start_body(self, node, **values):
        return {"node": node, "digest": self.get("plan", node=node, **values)["digest"], **values}

    def start(self, node, **values):
        return self.post("start", **self.start_body(node, **values))["id"]

    def events(self, run_id, skip=0):
        """Waits for the Run's end."""
        body = self.request(f"{self.root}api/runs/{run_id}/events?skip={skip}").body
        return [event for line in body.splitlines() for event in json.loads(line)]
