"""A Run's use of a shared cache. Whatever goes wrong with it costs a notice, and never the Run."""

import contextlib
import hashlib
import itertools
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import Process, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream

from swaw_async.home.cache.database import make_cache_directory
from swaw_async.home.layout import Layout
from swaw_async.protocol.caller import Caller
from swaw_async.supervisor.data.cache.options import SharedCacheOptions
from swaw_async.system.files import remove_tree, scratch_name, write_new

_START_SECONDS = 30.0
# A request may take this long, and as long as its bytes need at this rate, without being slow.
_FREE_SECONDS = 1.0
_SLOWEST_BYTES_A_SECOND = 250_000
# However much a request has moved, it may not then stand still for longer than this.
_SILENT_SECONDS = 30.0
_UPLOADS_AT_ONCE = 4
# The caller's PYTHONPATH must not choose what the helper imports, so it is given ours.
_HELPER = """
import sys
sys.path[:] = sys.argv[1:]
from swaw_async.home.cache.shared.helper_main import main
main()
"""


@dataclass
class _Request:
    """A request under way. From `due` on, its time counts as slowness."""

    began: float
    due: float
    waiting: anyio.CancelScope
    answered: anyio.Event = field(default_factory=anyio.Event)
    answer: dict[str, Any] = field(default_factory=dict)


class SharedCache:
    """Starts its helper process at the first request, so a Run of local hits needs none."""

    def __init__(
        self,
        layout: Layout,
        caller: Caller,
        options: SharedCacheOptions,
        bound: int,
        tasks: TaskGroup,
    ) -> None:
        self._layout, self._caller, self._options, self._tasks = layout, caller, options, tasks
        self._bound = bound
        self.notify: Callable[[str], None] = lambda _: None
        self._patience = options.timeout
        self._is_usable = True
        self._is_writable = not options.read_only
        self._told: set[str] = set()
        self._helper: Process | None = None
        self._has_helper = False
        self._is_ready = anyio.Event()
        self._sending = anyio.Lock()
        self._requests: dict[int, _Request] = {}
        self._numbers = itertools.count(1)
        self._upload_turns = anyio.Semaphore(_UPLOADS_AT_ONCE)
        self._uploads: list[anyio.Event] = []
        self._tag = hashlib.sha256(os.fsencode(options.url)).hexdigest()[:16]

    async def fetch(self, key: str) -> int:
        """Brings an entry into the local cache, if there is one. Returns the bytes added."""
        answer = await self._ask("fetch", key)
        if answer.get("result") == "failed":
            self._give_up(f"cannot be read ({answer['cause']})")
        elif answer.get("result") == "damaged":
            self._tell("has a damaged entry, so its node runs")
        elif answer.get("added"):
            self._mark_as_shared(key)
        return int(answer.get("added", 0))

    def replace(self, key: str) -> None:
        self._upload_soon("replace", key)

    def offer(self, key: str) -> None:
        """Sends a local entry, unless the shared cache is known or found to have it."""
        if not os.path.exists(self._layout.path("cache", "shared", f"{key}.{self._tag}")):
            self._upload_soon("offer", key)

    def remove(self, key: str) -> None:
        self._upload_soon("remove", key)

    async def wait_for_uploads(self) -> None:
        for upload in self._uploads:
            await upload.wait()

    def _upload_soon(self, action: str, key: str) -> None:
        if self._is_usable and self._is_writable:
            self._uploads.append(anyio.Event())
            self._tasks.start_soon(self._upload, action, key, self._uploads[-1])

    async def _upload(self, action: str, key: str, ended: anyio.Event) -> None:
        async with self._upload_turns:
            answer = await self._ask(action, key) if self._is_writable else {}
        if answer.get("result") == "done" and action != "remove":
            self._mark_as_shared(key)
        elif answer.get("result") == "failed" and self._is_writable and self._is_usable:
            self._is_writable = False
            step = "SWAW_SHARED_CACHE_READ_ONLY=1 only reads it"
            self._tell(f"cannot be written ({answer['cause']}); {step}")
        ended.set()

    def _mark_as_shared(self, key: str) -> None:
        with contextlib.suppress(OSError):
            directory = make_cache_directory(self._layout, "shared")
            write_new(os.path.join(directory, f"{key}.{self._tag}"), b"")

    def _tell(self, trouble: str) -> None:
        if trouble not in self._told:
            self._told.add(trouble)
            self.notify(f"the shared cache {self._options.shown} {trouble}")

    def _give_up(self, trouble: str) -> None:
        if self._is_usable:
            self._is_usable = False
            self._tell(f"{trouble}; this Run goes on without it")
            self._is_ready.set()
            for request in self._requests.values():
                request.answered.set()

    async def _ask(self, action: str, key: str) -> dict[str, Any]:
        """The helper's answer, which is empty once the shared cache has been given up."""
        if not self._has_helper:
            self._has_helper = True
            self._tasks.start_soon(self._run_helper)
        await self._is_ready.wait()
        if not self._is_usable:
            return {}
        number, now = next(self._numbers), anyio.current_time()
        due = now + _FREE_SECONDS
        with anyio.CancelScope(deadline=due + self._patience) as waiting:
            request = self._requests[number] = _Request(now, due, waiting)
            await self._send([number, action, key])
            await request.answered.wait()
        del self._requests[number]
        self._patience -= max(0, anyio.current_time() - request.due)
        if waiting.cancelled_caught or self._patience < 0:
            self._give_up("is down or too slow")
        return request.answer

    async def _send(self, message: object) -> None:
        assert self._helper is not None and self._helper.stdin is not None
        # A helper that has died is noticed by the reader of its answers.
        with contextlib.suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
            async with self._sending:
                await self._helper.stdin.send(json.dumps(message).encode() + b"\n")

    async def _run_helper(self) -> None:
        scratch = scratch_name(os.path.join(self._layout.path("cache", "blobs"), ""))
        setup: dict[str, object] = {
            "root": self._layout.root,
            "user": self._layout.user,
            "url": self._options.url,
        }
        setup |= {"readOnly": self._options.read_only, "bound": self._bound}
        try:
            self._helper = await anyio.open_process(
                [sys.executable, "-E", "-P", "-c", _HELPER, *sys.path],
                stderr=subprocess.DEVNULL,
                env=self._caller.environment,
                start_new_session=True,
                umask=-1 if self._caller.umask is None else self._caller.umask,
            )
            await self._send({**setup, "scratch": scratch})
            await self._read_answers(self._helper)
        except TimeoutError:
            self._give_up("is down or too slow")
        except (OSError, ValueError, anyio.IncompleteRead, anyio.DelimiterNotFound) as error:
            self._give_up(f"cannot be reached, as its helper process failed ({error})")
        finally:
            if self._helper is not None:
                with contextlib.suppress(ProcessLookupError):
                    self._helper.kill()
                # On a file system that hangs, even a killed process may stay.
                with anyio.move_on_after(1, shield=True):
                    await self._helper.wait()
                    await self._helper.aclose()
                with contextlib.suppress(OSError):
                    remove_tree(scratch)

    async def _read_answers(self, helper: Process) -> None:
        assert helper.stdout is not None
        lines = BufferedByteReceiveStream(helper.stdout)
        with anyio.fail_after(_START_SECONDS):
            first = json.loads(await lines.receive_until(b"\n", 2**16))
        if first["result"] == "failed":
            self._give_up(f"cannot be opened ({first['cause']})")
        self._is_ready.set()
        while self._is_usable:
            answer = json.loads(await lines.receive_until(b"\n", 2**16))
            if (request := self._requests.get(answer["number"])) is None:
                continue
            request.due = request.began + _FREE_SECONDS + answer["moved"] / _SLOWEST_BYTES_A_SECOND
            latest = anyio.current_time() + max(_SILENT_SECONDS, self._patience)
            request.waiting.deadline = min(request.due + self._patience, latest)
            if "result" in answer:
                request.answer = answer
                request.answered.set()


@contextlib.asynccontextmanager
async def open_shared_cache(
    layout: Layout, caller: Caller, options: SharedCacheOptions, bound: int
) -> AsyncIterator[SharedCache]:
    """The end of the block ends the helper, and any upload that was not waited for."""
    async with anyio.create_task_group() as tasks:
        yield SharedCache(layout, caller, options, bound, tasks)
        tasks.cancel_scope.cancel()
