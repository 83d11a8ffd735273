import json
import sys

from tests.platforms.portable.programs import WINDOWS, node, noted_pids, wait_until_dead
from tests.support import Project

AWKWARD = [
    *("", "two words", 'a"b', '"', "end\\", "two ends\\\\", '\\"', "tab\tline\nend", "'"),
    *("%PATH%", "a&b|c>d^", "$P", "*", "--help", "世界😀", "lone\udc80"),
    *(["\ud800"] if WINDOWS else []),
]


def test_arguments_reach_a_module_unchanged_directly_and_through_exec(either):
    show = "import json, sys; print(json.dumps(sys.argv[1:]))"
    either.publish(show)
    either.skill("core/direct", "acme/tools/tool", "tool", ["fixed \\"])
    either.exec("core/wrapped", sys.executable, "-c", show, "fixed \\")
    for call, target in ((either.call, "core/direct"), (either.swaw, "core/wrapped")):
        assert call(target, *AWKWARD).json == ["fixed \\", *AWKWARD]
    assert either.record()["argumentsUtf16"][-1][-1] == ord(AWKWARD[-1][-1])


def test_a_node_gets_its_surroundings_returns_bytes_and_leaves_no_process(either):
    code = """
import json
sys.stdout.buffer.write(bytes(range(256)) * 2000 + b"\\r\\n\\n\\x1a")
names = "X", "MODE", "SWAW_NODE", "SWAW_NODE_DIR"
note("seen", json.dumps([sys.stdin.read(), os.getcwd(), *map(os.environ.get, names)]))
sys.stderr.buffer.write(b"careful\\n")
start_grandchild()
sys.exit(3)
"""
    node(either, "core/one", code, env={"MODE": "快"})
    result = either.swaw("core/one", env={"X": "2"})
    assert result.stdout == bytes(range(256)) * 2000 + b"\r\n\n\x1a"
    assert (result.code, result.err) == (3, f"[RUN] {result.run_id}\ncareful\n")
    directory = str(either.runs / result.run_id / "core" / "one")
    assert json.loads(either.wait_for("seen")) == ["", directory, "2", "快", "core/one", directory]
    assert either.record()["result"]["exitCode"] == 3
    assert either.call("runs", "logs", "last").stdout == result.stdout
    wait_until_dead(noted_pids(either))


def test_init_add_publish_and_help_in_an_awkward_directory(either):
    project = Project(either.root / "我的 项目 & 100%", either.via, create=False)
    project.write("greet.py", "import sys\r\nprint('hi', *sys.argv[1:])\r\n")
    project.write("tool/__main__.py", "print('packed')")
    try:
        assert project.call("init").code == 0
        greeted = project.call("core/helloworld", "世界")
        assert greeted.out == "Hello, 世界!\n", greeted
        for words in (
            ("skill", "add", "core/my/greet", "--script", "greet.py", "--summary", "问好"),
            ("module", "publish", "tool", "--id", "acme/tools/tool", "--version", "1.0.0"),
            ("skill", "add", "core/my/tool", "--module", "acme/tools/tool"),
            ("skill", "add", "core/my/here", "-C", "tool", "--", "python", "__main__.py"),
            ("module", "verify"),
            ("check",),
        ):
            assert (result := project.call(*words)).code == 0, result.err
        assert "# [run] 问好\n" in project.swaw("core/my/.help").out
        shown = project.swaw("core/my/.tree", "--", "you", cwd=project.root / "tool")
        assert shown.code == 0, shown.err
        assert (shown.out.count("packed"), shown.out.count("hi you")) == (2, 1)
    finally:
        project.close()


def test_refusals_and_a_missing_program(project):
    project.exec("core/absent", "no-such-program")
    result = project.call("core/absent")
    assert result.code == 127
    assert "no-such-program was not found" in result.err
    project.exec("core/Capital", "python")
    project.refused("core/capital", code="invalid-name", says="capital")
    project.refused("core\\helloworld")


def test_a_secret_is_masked_in_output_and_logs(project):
    code = """
print("it is", os.environ["TOKEN"])
open(os.environ["SWAW_LOG"], "w").write('{"message": "%s"}\\n' % os.environ["TOKEN"])
"""
    node(project, "core/tell", code, secrets=["TOKEN"])
    assert project.call("core/tell", env={"TOKEN": "hunter2"}).out.strip() == "it is ***"
    stored = [file.read_bytes() for file in project.runs.rglob("*") if file.is_file()]
    assert not any(b"hunter2" in content for content in stored)
