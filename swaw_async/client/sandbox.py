"""What caller and host must share: the installation, and the sandbox that children inherit."""

import os
import sys

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid_for_children", "time", "user", "uts")
_STATUS_KEYS = ("Cap", "NoNewPrivs", "Seccomp")


def package_files(package: str) -> list[str]:
    """The paths of the package's own files, without bytecode and editors' leftovers."""
    paths = []
    for directory, subdirectories, names in os.walk(package):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for name in sorted(names):
            if not name.startswith((".", "#")) and not name.endswith(("~", ".pyc")):
                paths.append(os.path.join(directory, name))
    return paths


def describe_installation() -> str:
    return f"{PACKAGE}\n{sys.prefix}\n{sys.hexversion}"


def describe_sandbox() -> str:
    """What a module inherits and a host could not change for it, as `name: value` lines."""
    facts = {"encoding": sys.getfilesystemencoding(), **_facts()}
    return "\n".join([f"{name}: {value!r}" for name, value in facts.items()])


def differences(one: str, other: str) -> list[str]:
    """The names on which two descriptions disagree."""
    lines = set(one.split("\n")) ^ set(other.split("\n"))
    return sorted({line.partition(":")[0] for line in lines})


def _read_proc(name: str) -> str:
    try:
        with open(f"/proc/self/{name}", "rb", buffering=0) as file:
            return file.read(65536).decode(errors="replace")
    except OSError:
        return ""


def _namespace(name: str) -> str:
    try:
        return os.readlink(f"/proc/self/ns/{name}")
    except OSError:
        return ""


if sys.platform == "win32":

    def _facts() -> dict[str, object]:
        import ctypes

        kernel = ctypes.windll.kernel32
        process = ctypes.c_void_p(-1)
        allowed, present = ctypes.c_size_t(), ctypes.c_size_t()
        kernel.GetProcessAffinityMask(process, ctypes.byref(allowed), ctypes.byref(present))
        return {
            "elevation": bool(ctypes.windll.shell32.IsUserAnAdmin()),
            "priority": kernel.GetPriorityClass(process),
            "CPU affinity": allowed.value,
        }

else:

    def _facts() -> dict[str, object]:
        root = os.stat("/")
        facts: dict[str, object] = {
            "user": (os.getuid(), os.geteuid()),
            "groups": (os.getgid(), os.getegid(), sorted(os.getgroups())),
            "priority": os.getpriority(os.PRIO_PROCESS, 0),
            "root directory": (root.st_dev, root.st_ino),
            "limits": _read_proc("limits") or _limits(),
        }
        if sys.platform == "linux":
            status = _read_proc("status").split("\n")
            facts["CPU affinity"] = sorted(os.sched_getaffinity(0))
            facts["scheduling"] = (os.sched_getscheduler(0), _read_proc("oom_score_adj"))
            facts["namespaces"] = list(map(_namespace, _NAMESPACES))
            facts["cgroup"] = _read_proc("cgroup")
            facts["seccomp state or capabilities"] = [
                line for line in status if line.startswith(_STATUS_KEYS)
            ]
            facts["security label"] = _read_proc("attr/current")
        return facts

    def _limits() -> list[tuple[int, int]]:
        import resource

        names = [name for name in dir(resource) if name.startswith("RLIMIT_")]
        return [resource.getrlimit(getattr(resource, name)) for name in names]
