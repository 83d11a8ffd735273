"""A generated project on disk, and calls of the real command in it."""

import contextlib
import json
import os
import subprocess
import sys
import threading

from tests.reuse_model import definitions, faults
from tests.reuse_model.files import File, read_tree, remove, write_file
from tests.reuse_model.oracle import Mismatch

# This only turns a hang into a failure.
_CALL_SECONDS = 90


class Workspace:
    def __init__(self, root, nodes, fault):
        self.nodes = nodes
        self.project = root / "project"
        self.shared_cache = root / "shared-cache"
        user_home = self.project / ".swaw" / "admin"
        self.cache = user_home / "cache"
        self.exports = user_home / "export"
        self.runs = user_home / "runs"
        self.variables = {}
        self.settings = {}
        # What the last call has printed so far, for the report of a failure.
        self.printed = []
        self._map = user_home / "map"
        self._programs = root / "bin"
        self._log = root / "executed"
        self._release_pipe = root / "release"
        self._release_end = None
        self._command = [sys.executable, "-m", "swaw_async"]
        if fault:
            self._command = [sys.executable, "-P", faults.__file__, fault]

    def create(self, files, settings):
        """Writes the project as a fresh clone has it: its DataHome holds only the map."""
        self.shared_cache.mkdir()
        os.mkfifo(self._release_pipe)
        # While this end is open, a script that reads the pipe waits for a line, never for a writer.
        self._release_end = os.open(self._release_pipe, os.O_RDWR)
        for node in self.nodes.values():
            skill = File(definitions.skill_text(node, self.nodes))
            write_file(self._map / node.id / "skill.toml", skill)
            if node.name not in settings:
                self._write_flow(node, None, keep_mtime=False)
        for name, value in settings.items():
            self.change_setting(name, value, keep_mtime=False)
        self.write_files(files)
        # Any other call would silently do without a host that cannot start, and so without a fault.
        self.call("host", "start")

    def close(self):
        os.close(self._release_end)
        self.call("host", "stop", "--force")

    def write_files(self, files, *, keep_mtime=False):
        for path, file in files.items():
            if file is None:
                remove(self.project / path)
            else:
                write_file(self.project / path, file, keep_mtime=keep_mtime)

    def change_setting(self, name, value, *, keep_mtime):
        self.settings[name] = value
        if name in self.nodes:
            self._write_flow(self.nodes[name], value, keep_mtime=keep_mtime)
            return
        text = {"program": definitions.program_text, "tool": definitions.tool_text}[name](value)
        write_file(self._programs / f"model-{name}", File(text, True), keep_mtime=keep_mtime)

    def _write_flow(self, node, mode, *, keep_mtime):
        flow = File(definitions.flow_text(node, self.nodes, mode))
        write_file(self._map / node.id / "flow.toml", flow, keep_mtime=keep_mtime)

    def project_files(self):
        return read_tree(self.project, "")

    def exported_files(self):
        """The declared exports. A killed Run may leave staged copies beside them."""
        files = {}
        for name in self.nodes:
            files |= read_tree(self.exports / name, name)
        return files

    def run_ids(self):
        return sorted(os.listdir(self.runs)) if self.runs.exists() else []

    def record(self, run_id):
        return json.loads((self.runs / run_id / "run.json").read_bytes())

    def take_executed(self):
        """The nodes whose scripts have started since this was last called."""
        executed = self._log.read_text().split() if self._log.exists() else []
        remove(self._log)
        return executed

    def release(self):
        """Lets the script that is held go on."""
        os.write(self._release_end, b"\n")

    def call(self, *words):
        """The output of a call that must succeed."""
        with self.start(*words) as process:
            output = "".join(self.lines(process))
        if process.returncode != 0:
            raise Mismatch(f"swaw {' '.join(words)} exited with {process.returncode}: {output}")
        return output

    @contextlib.contextmanager
    def start(self, *words, **undeclared):
        environment = {
            "PATH": f"{self._programs}{os.pathsep}{os.environ['PATH']}",
            "LC_ALL": "C",
            "SWAW_DEBUG": "1",
            # Should this process be killed, its host does not stay long.
            "SWAW_HOST_IDLE_SECONDS": "60",
            "MODEL_LOG": str(self._log),
            "MODEL_RELEASE": str(self._release_pipe),
        }
        process = subprocess.Popen(
            [*self._command, *words],
            cwd=self.project,
            env=environment | self.variables | undeclared,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self.printed = [f"$ swaw {' '.join(words)}\n"]
        watchdog = threading.Timer(_CALL_SECONDS, process.kill)
        watchdog.start()
        with process:
            try:
                yield process
                process.wait()
            finally:
                watchdog.cancel()
                process.kill()
        if any("Traceback" in line for line in self.printed):
            raise Mismatch("swaw printed a traceback")

    def lines(self, process):
        for line in process.stdout:
            self.printed.append(line)
            yield line
