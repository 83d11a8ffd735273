"""Real servers on loopback, and the calls that the tests of mounts share."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

from swaw_async.home.spaces.mounts.listing import RemoteListing
from swaw_async.home.spaces.mounts.remote import Remote
from tests.support import wait_until

_moments = itertools.count(1_600_000_000, 10)


class Served:
    """A directory, and the process that serves it."""

    process = None
    place = "served"

    def __init__(self, directory):
        self.control, self.root = directory, directory / self.place
        self.root.mkdir(parents=True)

    def put(self, files):
        """Each write gets a later time, long past."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode())
            os.utime(path, (moment := next(_moments), moment))

    def kill(self):
        if self.process:
            with self.process:
                self.process.kill()


class Web(Served):
    def start(self):
        script = Path(__file__).with_name("web_server.py")
        command = [sys.executable, "-S", script, self.root, self.control]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.url = f"http://127.0.0.1:{int(self.process.stdout.readline())}/"

    def requests(self):
        """Those since the last look."""
        log = self.control / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return lines

    def downloads(self):
        return sorted(one[5:] for one in self.requests() if one[0] == "G" and one[-1] != "/")


class S3(Served):
    KEY, SECRET = "dummy-key", "dummy-secret"
    place = "buckets/bucket/data"
    url = "s3://bucket/data"

    def start(self):
        log = self.control / "log"
        log.touch()
        command = ["rclone", "serve", "s3", self.control / "buckets", "--addr", "127.0.0.1:0"]
        command += ["--auth-key", f"{self.KEY},{self.SECRET}", "--config", "", "--log-file", log]
        command += ["--dir-cache-time", "0s", "--bwlimit", "1M"]
        self.process = subprocess.Popen(command)
        self.endpoint = wait_until(lambda: re.search(r"http://127.0.0.1:\d+", log.read_text()))[0]


def mount(project, url, name="data"):
    result = project.call("space", "mount", name, url)
    assert result.code == 0, result.err


def sync(project, *words):
    result = project.call("space", "sync", "data", "--json", *words)
    assert result.code == 0, result.err
    return result.json["spaces"][0]


def failed_sync(project):
    """The message of a sync that must fail, and leave the last good copy as it is."""
    before = project.call("space", "path", "data", "--json").json.get("path")
    files = before and contents(Path(before))
    result = project.call("space", "sync", "data", "--json")
    assert (result.code, result.json.get("error", {}).get("code")) == (1, "sync-failed"), result.out
    if before:
        assert (str(copy_of(project)), contents(Path(before))) == (before, files)
    return result.json["error"]["message"]


def listed(url):
    """The names of the files that a sync would fetch."""
    listing = RemoteListing()
    Remote(url, on_wait=lambda seconds: None).list_into(listing)
    return sorted(listing.files)


def downloaded(url, scratch):
    """What a sync would put in the copy. Without a DataHome, this is quick enough for tables."""
    listing, files = RemoteListing(), {}
    remote = Remote(url, on_wait=lambda seconds: None)
    remote.list_into(listing)
    for path, file in listing.files.items():
        remote.fetch(path, file, str(scratch / "download"), lambda count: None)
        files[path] = (scratch / "download").read_text()
    return files


def copy_of(project):
    return Path(project.call("space", "path", "data", "--json").json["path"])


def contents(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix(): path.read_text("utf-8") for path in files}


def add_reader(project, path, node="core/read"):
    code = "import os; print(open(os.environ['SWAW_INPUT_IT']).read(), end='')"
    project.python(node, code, inputs={"it": {"space": "data", "path": path}})
