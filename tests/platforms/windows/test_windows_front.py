from swaw_async.client import windows_owners
from tests.support import SWAW


def test_the_command_exits_with_all_32_bits_of_a_crash(either):
    either.python("core/crash", "import os; os._exit(-1073741819)")
    assert either.swaw("core/crash").code == 0xC0000005


def test_a_found_datahome_of_another_owner_is_refused(project, monkeypatch):
    # Giving a directory away takes a privilege, so we become somebody else instead.
    monkeypatch.setattr(windows_owners, "_own_sid", lambda _: b"somebody")
    monkeypatch.setattr(windows_owners, "_ADMINISTRATORS", b"")
    project.refused("core/helloworld", code="foreign-home")
    assert project.call("--home", project.home, "core/.help").code == 0


def test_a_nodes_own_secret_is_masked_in_any_letter_case(project):
    code = "import os; print(os.environ['TOKEN'])"
    project.python("core/tell", code, env={"Token": "hunter2"}, secrets=["TOKEN"])
    assert project.call("core/tell").out == "***\r\n"
    assert b"hunter2" not in (project.runs / project.run_ids()[0] / "plan.json").read_bytes()


def test_a_module_that_calls_swaw_starts_no_host_inside_its_job(project):
    env = {"SWAW_NO_HOST": "0"}
    calls = [[*SWAW, "core/helloworld"], [*SWAW, "host", "status", "--json"]]
    project.python("core/outer", f"import subprocess; [*map(subprocess.call, {calls!r})]")
    result = project.call("core/outer", env=env)
    assert result.out.startswith("Hello, World!\n"), result.err
    assert '"running": false' in result.out
