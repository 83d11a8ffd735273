"""The supervisor's side of the guardian."""

import contextlib
import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no guardian")
def test_notes_go_to_no_other_file_when_no_new_guardian_can_start(tmp_path, monkeypatch):
    from swaw_async.supervisor.process.posix.guardian import Guardian

    def refuse_to_start(*arguments, **options):
        raise BlockingIOError

    with contextlib.closing(Guardian()) as guardian, contextlib.ExitStack() as files:
        guardian._process.kill()
        guardian._process.wait()
        monkeypatch.setattr(subprocess, "Popen", refuse_to_start)
        with pytest.raises(BlockingIOError):
            guardian.spawn_failed()
        # These take any descriptor number that the failed start has left free.
        for _ in range(8):
            files.enter_context(open(tmp_path / "log", "ab"))
        monkeypatch.undo()
        guardian.spawn_failed()
        assert os.path.getsize(tmp_path / "log") == 0
        assert guardian._process.poll() is None
