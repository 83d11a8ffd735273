"""The command that runs a module under the system's strace, and whether that works here."""

import os
import subprocess
import sys
import tempfile

from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.supervisor.audit.tracing.file_calls import LOOKS, TRACED_CALLS
from swaw_async.system.programs import find_program

_TRIAL_SECONDS = 30
_OPTIONS = (
    # The module stays our child, with its own exit code, signals and end. strace gets a session of
    # its own, so that it outlives every signal to the module: without it, the module's calls fail.
    "-DDD",
    "-f",
    "--seccomp-bpf",
    *("-q", "-ttt", "-y", "-s0", "--pidns-translation"),
    *("-e", "signal=none"),
    *("-e", "verbose=?openat2,?clone3,getdents64"),
    # Files that are opened through io_uring would not be seen. Programs do without it if they must.
    *("-e", "inject=?io_uring_setup:error=ENOSYS"),
)


def tracer_command(strace: str, output: str, *, with_looks: bool = True) -> tuple[str, ...]:
    names = (name for name in TRACED_CALLS if with_looks or name not in LOOKS)
    # `?` allows a call that this architecture lacks.
    calls = ",".join(f"?{name}" for name in (*names, "io_uring_setup"))
    return (strace, *_OPTIONS, "-e", f"trace={calls}", "-o", output, "--")


def working_strace(caller: Caller) -> str:
    """The path of the caller's strace, once it has been seen to trace a program. It blocks."""
    if sys.platform != "linux":
        raise _refusal("--audit needs strace, which only Linux has; audit there, as in CI or WSL")
    strace = find_program("strace", caller.directory, caller.environment)
    if strace is None:
        step = "install it, as with `apt install strace`"
        raise _refusal(f"--audit needs strace, which is not on PATH; {step}")
    with tempfile.TemporaryFile() as trace:
        command = (
            *tracer_command(strace, path_of_descriptor(trace.fileno())),
            "/bin/sh",
            "-c",
            ":",
        )
        try:
            trial = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=caller.environment,
                timeout=_TRIAL_SECONDS,
            )
            said = trial.stderr.decode(errors="replace")
        except (OSError, subprocess.TimeoutExpired) as error:
            said = str(error)
        if b"execve(" in trace.read():
            return strace
    raise _refusal(_why_not(strace, said))


def path_of_descriptor(descriptor: int) -> str:
    """The path by which another process opens one of ours. No file is left if we are killed."""
    return f"{os.path.realpath('/proc/self')}/fd/{descriptor}"


def _why_not(strace: str, said: str) -> str:
    lines = [one for one in said.splitlines() if one.strip() and not one.startswith("Try ")]
    cause = lines[-1] if lines else "it wrote no trace"
    if "ptrace" not in said.lower():
        return f"--audit cannot use {strace} ({cause}); it needs strace 5.9 or newer, and /proc"
    step = (
        "call swaw outside any debugger or other audit; give a container "
        "`--cap-add SYS_PTRACE`; set kernel.yama.ptrace_scope to 0 or 1"
    )
    return f"--audit needs ptrace, which is forbidden here ({cause}); {step}"


def _refusal(message: str) -> Refusal:
    return refuse("no-tracing", message)
