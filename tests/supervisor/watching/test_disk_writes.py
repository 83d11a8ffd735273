"""Which changes the count of bytes for the disk rules a real process out of."""

import os
import subprocess
import time

import psutil
import pytest

from swaw_async.supervisor.watching.disk_writes import DiskWrites
from swaw_async.supervisor.watching.evidence import CLOCK_SECONDS, count_writes
from tests.support import needs_counted_writes


class Scene:
    """A shell that stands for a Run, and the file `f`, whose last change has been noted."""

    def __init__(self, directory, shell):
        self.file, self._shell = directory / "f", shell
        self.disk = DiskWrites(str(directory))
        self.run("echo first > f")
        self.disk.note_changes([str(self.file)])

    def run(self, command):
        self._shell.stdin.write(f"{command}; echo done\n")
        assert self._shell.stdout.readline() == "done\n"

    def read(self):
        self.disk.note_counts(count_writes([psutil.Process(self._shell.pid)]))

    def read_and_flush(self):
        self.read()
        self.disk.flush()
        time.sleep(3 * CLOCK_SECONDS)  # A file's time must be clearly later.

    def is_ruled_out(self):
        status = os.stat(self.file)
        self.read()
        return self.disk.rules_out_the_runs(str(self.file), status)


@pytest.fixture
def scene(tmp_path):
    needs_counted_writes(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh"], cwd=tmp_path, text=True, bufsize=1, **pipes) as shell:
        yield Scene(tmp_path, shell)


@pytest.mark.parametrize("name", ["f", "renamed"])
def test_a_save_is_told_from_a_process_that_prints(scene, name):
    scene.read_and_flush()
    saved = scene.file.with_name(name)
    saved.write_text("saved")
    saved.replace(scene.file)
    scene.run("true")
    assert scene.is_ruled_out()


@pytest.mark.parametrize(
    "command",
    ["echo x > f", "echo x >> f", "echo x 1<> f", "echo x > g; mv g f", "sed -i s/i/u/ f"],
)
def test_no_way_of_writing_passes_for_a_save(scene, command):
    scene.read_and_flush()
    scene.run(command)
    assert not scene.is_ruled_out()


def test_an_append_before_the_flush_does_not_pass_for_a_save(scene):
    scene.read()
    time.sleep(3 * CLOCK_SECONDS)
    scene.run("echo x >> f")
    assert not scene.is_ruled_out()


def test_a_file_that_was_written_slowly_elsewhere_does_not_pass_for_a_save(scene):
    scene.run("echo begun > g")
    scene.read_and_flush()
    scene.run("echo ended >> g; mv g f")
    assert not scene.is_ruled_out()
