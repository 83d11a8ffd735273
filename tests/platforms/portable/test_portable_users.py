import os
import subprocess
import sys
import zipfile

from swaw_async.home.modules.programs.admin import launcher_stub
from tests.platforms.portable.programs import WINDOWS, node


def install_swaw_exe(project):
    """What pip would put on PATH, had it installed the checkout."""
    program = project.write("bin/swaw.exe", launcher_stub() + f'#!"{sys.executable}"\n'.encode())
    with zipfile.ZipFile(project.root / "main.zip", "w") as archive:
        archive.writestr("__main__.py", "import swaw_async.__main__")
    program.write_bytes(program.read_bytes() + (project.root / "main.zip").read_bytes())
    project.env["PATH"] = f"{program.parent}{os.pathsep}{project.env['PATH']}"


def test_a_new_user_calls_through_its_launcher(either):
    code = "print(ascii([os.environ['SWAW_HARNESS_USER_HOME'], *sys.argv[1:]])); sys.exit(3)"
    node(either, "core/who", code)
    created = either.call("core/admin/user/create", "alice")
    assert (created.code, created.out) == (0, ""), created.err
    if WINDOWS:
        install_swaw_exe(either)
    launcher = either.home / ("alice.exe" if WINDOWS else "alice.sh")
    words = ["", 'a "b" \\', "%PATH%&", "世界"]
    try:
        result = subprocess.run(
            [launcher, "core/who", *words],
            env=either.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    finally:
        if either.via == "host":
            either.swaw("--user", "alice", "host", "stop")
    assert result.returncode == 3, result.stderr
    assert result.stdout.decode().strip() == ascii([str(either.home / "alice"), *words])
