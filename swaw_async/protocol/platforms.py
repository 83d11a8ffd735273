"""What this machine is called in paths and in conditions."""

import functools
import os
import sys
import sysconfig

PLATFORM = "windows" if sys.platform == "win32" else sys.platform.rstrip("0123456789")
_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64", "win32": "i686", "i386": "i686"}
_PROCESSORS |= {"armv7l": "armv7", "riscv64": "riscv64gc", "ppc64le": "powerpc64le"}


@functools.cache
def platform_target_id() -> str:
    """The Rust target triple of this machine."""
    if sys.platform == "win32":
        machine = sysconfig.get_platform().rpartition("-")[2]
        system = "pc-windows-msvc"
    else:
        machine = os.uname().machine.lower()
        system = "apple-darwin" if PLATFORM == "darwin" else f"unknown-{PLATFORM}"
        if PLATFORM == "linux":
            libc = "musl" if "musl" in str(sysconfig.get_config_var("HOST_GNU_TYPE")) else "gnu"
            system += f"-{libc}eabihf" if machine == "armv7l" else f"-{libc}"
    return f"{_PROCESSORS.get(machine, machine)}-{system}"
