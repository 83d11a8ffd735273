"""One connection, from its first byte to its result."""

import asyncio
import contextlib
import json
import os
import traceback

import anyio.to_thread

from swaw_async.api.history import used_dask
from swaw_async.cli.console import Console, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.job import Job
from swaw_async.cli.main import run_command_line
from swaw_async.cli.parsing import HelpShown, read_command_options
from swaw_async.client import wire
from swaw_async.client.endpoint import endpoint_of
from swaw_async.client.options import CommandLine
from swaw_async.host.admission import descriptors_needed, runs_again
from swaw_async.host.borrowing import borrow_descriptors
from swaw_async.host.decoding import Decoder, decode_offer, decode_request
from swaw_async.host.output import FrameOutlet, PlainOutlet
from swaw_async.host.server import Host, HostedCall
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal, printable, quoted
from swaw_async.system.pausing import current_pause

_REQUEST_SECONDS = 10.0
# How long a stopping host waits for a client to take the rest of its output.
_LAST_OUTPUT_SECONDS = 0.5
_SIGHUP = 1
_MOST_OFFER_BYTES = 16 * 1024 * 1024


class Session:
    def __init__(
        self, host: Host, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._host = host
        self._reader = reader
        self._writer = writer
        self._decoder = Decoder()
        self._outlet = FrameOutlet(writer)
        self._job = Job()

    async def serve(self) -> None:
        """Serves the connection. Whatever goes wrong ends this one and no other."""
        self._host.count_pending(+1)
        try:
            await self._dispatch()
        except TimeoutError:
            self._outlet.fail(f"no request came within {_REQUEST_SECONDS:.0f} s")
        except wire.WireError as error:
            self._outlet.fail(printable(str(error)))
        except (OSError, EOFError):
            pass
        except Exception as error:
            self._outlet.fail(f"the host has a bug: {error!r}; report it, and use --no-host")
        finally:
            self._writer.close()
            self._host.count_pending(-1)

    async def _read_frame(self) -> tuple[int, bytes]:
        while (frame := self._decoder.take()) is None:
            if not (data := await self._reader.read(wire.MOST_PAYLOAD)):
                self._decoder.end()
                raise EOFError
            self._decoder.feed(data)
        return frame

    async def _dispatch(self) -> None:
        parts = bytearray()
        async with asyncio.timeout(_REQUEST_SECONDS):
            kind, payload = await self._read_frame()
            while kind == wire.OFFER_PART:
                parts += payload
                if len(parts) > _MOST_OFFER_BYTES:
                    raise wire.WireError("the arguments and the environment are over 16 MiB")
                kind, payload = await self._read_frame()
        if kind == wire.OFFER:
            await self._serve_offer(bytes(parts) + payload)
        elif kind == wire.REQUEST and not parts:
            await self._serve_plain(self._words_of(payload))
        elif kind == wire.CONTROL:
            await self._serve_order(payload)
        else:
            raise wire.WireError(f"a request is a frame of kind 1, not of kind {kind}")

    def _words_of(self, request: bytes) -> list[str]:
        """The request's words, if it is meant for this host."""
        user, user_home, words = decode_request(request)
        layout = self._host.layout
        if user != layout.user:
            raise wire.WireError(f"this host serves the user {layout.user}, not {quoted(user)}")
        if not _is_same_directory(user_home, layout.user_home):
            raise wire.WireError(f"this host serves {layout.user_home}, not {quoted(user_home)}")
        return words

    async def _serve_order(self, order: bytes) -> None:
        if order not in (b"status", b"refresh", b"retire", b"stop", b"kill"):
            raise wire.WireError("the orders are status, refresh, retire, stop and kill")
        status = self._host.status()
        if order == b"refresh":
            self._host.takes_calls()
        elif order == b"retire":
            self._host.retire()
        elif order != b"status":
            self._host.stop(force=order == b"kill")
        self._outlet.send(wire.STATUS, json.dumps(status).encode())
        if order in (b"stop", b"kill"):
            await self._reader.read(1)  # The client learns of our exit when this closes.

    async def _runs_again_on_dask(self, line: CommandLine) -> bool:
        """Whether the call takes `--dask` from a record, which the thin client does not read."""
        if not runs_again(line) or line.has_option("--no-dask"):
            return False
        try:
            name = read_command_options(line).run
            return await anyio.to_thread.run_sync(used_dask, self._host.layout, name)
        except (Refusal, HelpShown, OSError):  # The call itself will say what is wrong.
            return False

    async def _serve_offer(self, raw: bytes) -> None:
        offer = decode_offer(raw)
        line = CommandLine(offer.words if offer else [])
        if await self._runs_again_on_dask(line):
            answer = wire.DECLINED
            reason = "that Run used Dask, which a host does not; add --no-dask"
        else:
            answer, reason = self._host.answer(offer, line)
        self._outlet.send(answer, reason.encode())
        if offer is None or answer != wire.READY:
            return
        with self._host.serving(line, offer.umask) as call:
            async with asyncio.timeout(_REQUEST_SECONDS):
                kind, payload = await self._read_frame()
            if kind != wire.REQUEST:
                raise wire.WireError(f"a request must follow the offer, not kind {kind}")
            self._words_of(payload)
            # The client says what it can lend in the same write as the request.
            while frame := self._decoder.take():
                self._obey(call, *frame)
            caller = Caller(offer.directory, offer.environment, offer.umask)
            await self._run(call, line, caller, Terminal(*offer.terminal))

    async def _serve_plain(self, words: list[str]) -> None:
        """Serves a client that made no offer, as Swaw Harness's does."""
        host = self._host
        line = CommandLine(words)
        if line.head != words[0] or not line.names_a_target:
            raise wire.WireError(f"{quoted(words[0])} is no target, such as core/helloworld")
        if line.home or line.user or line.no_host or line.value_of("--dask"):
            raise wire.WireError("--home, --user, --no-host and --dask need the swaw command")
        if any("\0" in word for word in words):
            raise wire.WireError("an argument holds a NUL, which no program can be given")
        line.home, line.user = host.layout.root, host.layout.user
        await host.admission.wait_for_room(descriptors_needed(line))
        if not host.takes_calls():
            raise wire.WireError("this host is leaving; run `swaw host start` and call again")
        self._outlet = PlainOutlet(self._writer)
        with host.serving(line, host.first_umask) as call:
            caller = Caller(host.layout.project, host.environment, host.first_umask)
            await self._run(call, line, caller, Terminal())

    async def _run(
        self, call: HostedCall, line: CommandLine, caller: Caller, terminal: Terminal
    ) -> None:
        def detach() -> None:
            call.is_detached = True
            self._outlet.end(call.interrupts.exit_code or 0)
            if not self._writer.transport.get_write_buffer_size():
                self._writer.close()

        # A paused Run could not end, so an interrupt lets it go on.
        call.interrupts.on_each = self._end_pause
        console = Console(self._outlet, terminal)
        invocation = Invocation(line, caller, console, call.interrupts, detach, job=self._job)
        current_pause.set(self._job.pause)
        watching = asyncio.create_task(self._watch_client(call))
        try:
            code = await run_command_line(invocation)
        except Exception:  # Only SWAW_DEBUG lets one through.
            console.err(traceback.format_exc().rstrip())
            code = 1
        finally:
            watching.cancel()
        if self._job.took_ctrl_c:
            self._outlet.send(wire.TOOK_CTRL_C)
        self._outlet.end(code)
        if self._writer.transport.get_write_buffer_size():
            async with anyio.create_task_group() as flushing:
                flushing.start_soon(self._cancel_after_stop, flushing.cancel_scope)
                await self._outlet.flushed()
                flushing.cancel_scope.cancel()

    async def _cancel_after_stop(self, scope: anyio.CancelScope) -> None:
        await self._host.stopping.wait()
        scope.deadline = anyio.current_time() + _LAST_OUTPUT_SECONDS

    def _end_pause(self) -> None:
        if self._job.pause.is_paused:
            self._job.go_on(is_in_foreground=False)

    def _obey(self, call: HostedCall, kind: int, payload: bytes) -> None:
        """Acts on a frame that follows the request."""
        job = self._job
        if call.is_detached:
            return
        if kind == wire.INTERRUPT:
            call.interrupts.deliver(wire.read_u32(payload) % 128)
        elif kind == wire.CAN_LEND and len(payload) == 2:
            job.stdin_is_a_stream, job.stdout_is_a_pipe = map(bool, payload)
            job.lender = self._borrow
            job.give_back = lambda keys: self._outlet.send(wire.UNREAD_KEYS, keys)
        elif kind == wire.PAUSED:
            job.pause.set(True)
        elif kind == wire.CONTINUED:
            job.go_on(is_in_foreground=bool(wire.read_u32(payload)))
        elif kind == wire.RESIZED:
            job.resized()

    async def _borrow(self) -> list[int]:
        endpoint = endpoint_of(self._host.layout.root, self._host.layout.user)
        return await borrow_descriptors(self._outlet, os.path.dirname(endpoint))

    async def _watch_client(self, call: HostedCall) -> None:
        """Delivers the client's interrupts to its call, and a last one when it has gone."""
        with contextlib.suppress(OSError, EOFError, wire.WireError):
            if isinstance(self._outlet, PlainOutlet):
                while await self._reader.read(wire.MOST_PAYLOAD):
                    continue
                await self._host.listener.wait_until_gone(self._writer)
            else:
                while True:
                    self._obey(call, *await self._read_frame())
        self._writer.transport.abort()
        self._job.lender = None
        if not call.is_detached:
            self._job.go_on(is_in_foreground=False)
            call.interrupt_once(_SIGHUP)


def _is_same_directory(given: str, ours: str) -> bool:
    try:
        return given == ours or (os.path.isabs(given) and os.path.samefile(given, ours))
    except (OSError, ValueError):
        return False
