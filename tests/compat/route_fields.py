"""Calls every route of a real `swaw ui`, with every parameter."""

import http.client
import json
import re
from urllib.parse import urlencode, urlsplit

from tests.compat.fields import Fields
from tests.compat.sample import waiting_run
from tests.support import finish


class _Routes(Fields):
    def __init__(self, url):
        super().__init__()
        self._url = urlsplit(url)

    def fetch(self, route, values, status=200, **places):
        method, path = route.format(**places).split()
        path, body = self._url.path + path[1:], json.dumps(values)
        if method == "GET":
            path, body = f"{path}?{urlencode(values)}", None
        connection = http.client.HTTPConnection(self._url.hostname, self._url.port, timeout=120)
        try:
            connection.request(method, path, body)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        assert response.status == status, f"{route} answers {response.status}: {text}"
        self.add(route, {"request": values})
        return text

    def call(self, route, values, status=200, **places):
        answer = json.loads(self.fetch(route, values, status, **places))
        self.add(route, {"response": answer})
        return answer

    def events(self, run):
        """Returns once the Run has ended."""
        route = "GET /api/runs/{run}/events"
        for line in self.fetch(route, {"skip": 0}, run=run).splitlines():
            self.add_events(route, json.loads(line))


def route_fields(project):
    server = project.popen("ui", "--json", "--no-browser", "--port", "0")
    line = server.stdout.readline()
    assert b"url" in line, f"swaw ui --json --no-browser --port 0: {line} {finish(server).err}"
    routes = _Routes(json.loads(line)["url"])
    routes.add("swaw ui --json", json.loads(line))
    _maps(routes)
    _runs(routes, project)
    server.terminate()
    finish(server)
    return routes.to_json()


def _maps(routes):
    page = routes.fetch("GET /", {})
    routes.fetch("GET /static/{name}", {}, name=re.search(r'static/([^"]+)"', page)[1])
    routes.call("GET /api/about", {})
    routes.call("GET /api/directory", {"node": "core/ci"})
    routes.call("POST /api/glimpses", {"nodes": ["core/ci", "core/ci/test"], "language": "zh"})
    for node in ("core/ci/build", "core/ci/variables"):
        routes.call("GET /api/node", {"node": node, "language": "zh-CN"})
    routes.call("GET /api/node", {"node": "core/absent"}, status=400)
    for mode in ("tree", "parent-success", "no-structure", "node"):
        routes.call("GET /api/plan", {"node": "core/ci/publish", "mode": mode})
    question = {"node": "core/ci", "mode": "tree", "arguments": "a b", "skip": "core/ci/optional"}
    routes.call("GET /api/plan", question)
    assert "<svg" in routes.fetch("GET /api/plan.svg", question)


def _runs(routes, project):
    question = {"node": "core/hold", "mode": "tree", "arguments": "a", "skip": "core/hold/last"}
    digest, earlier = routes.call("GET /api/plan", question)["digest"], project.run_ids()
    routes.call("POST /api/start", question | {"digest": digest, "jobs": 1, "failFast": True})
    run = waiting_run(project, earlier)
    routes.call("POST /api/runs/{run}/cancel", {"force": True}, run=run)
    routes.events(run)
    log = {"node": "core/hold/wait", "attempt": 1}
    for part in ({"kind": "stdout", "start": 0}, {"kind": "stderr", "end": 0}, {"kind": "jsonl"}):
        routes.call("GET /api/runs/{run}/log", log | part, run=run)
    pipeline = project.call("core/ci/.tree").run_id
    order = {"rerun": ["core/ci/flaky"], "reuseAll": True}
    resumed = routes.call("POST /api/runs/{run}/resume", order, run=pipeline)["id"]
    routes.events(resumed)
    routes.call("GET /api/runs/{run}", {}, run=resumed)
    routes.events(routes.call("POST /api/runs/{run}/replay", {}, run=pipeline)["id"])
    routes.call("GET /api/runs", {"limit": 100})
