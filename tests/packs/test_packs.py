import contextlib
import hashlib
import json
import os
import random
import signal
import stat
import struct
import zipfile

import pytest

from swaw_async.protocol.platforms import platform_target_id
from tests.support import Project, finish, states
from tests.support.homes import KILLED_AT_RENAME, snapshot

TOOL = "acme/tools/tool"
RELEASE = f"modules/{TOOL}/{platform_target_id()}/1.2.0"


@pytest.fixture
def empty(tmp_path):
    with contextlib.closing(Project(tmp_path / "empty")) as made:
        yield made


def publish(project, version, word=""):
    project.publish(f"#!/bin/sh\necho {version}{word} $MODE > out\n", version=version)


def pack(project, node="core/ci/app"):
    result = project.call("pack", node, "-o", "app.pack")
    assert result.code == 0, result.err
    return project.root / "app.pack"


def unpack(project, file, *words):
    result = project.call("unpack", file, "--yes", *words)
    assert result.code == 0, result.err
    return result


@pytest.fixture
def packed(project):
    publish(project, "1.1.0")
    publish(project, "1.2.0")
    project.flow("core", env={"MODE": "fast"})
    project.flow("core/ci", requires="../tools/fetch")
    project.sh("core/tools/fetch", "echo fetched")
    project.sh("core/tools/unrelated")
    project.skill("core/ci/app/build", TOOL, "tool", outputs={"out": "out"})
    inputs = {"x": {"from": "core/ci/app/build", "output": "out"}}
    project.sh("core/ci/app/test", 'cp "$SWAW_INPUT_X" $P/seen', inputs=inputs)
    return pack(project)


def refused_whole(empty, file, *words, **expected):
    before = snapshot(empty)
    empty.refused("unpack", file, *words, **expected)
    assert snapshot(empty) == before
    assert [name for name in os.listdir(empty.home / "admin/.work") if ".lock" not in name] == []


@pytest.mark.parametrize("root", ["core/ci/app", "core/far/down/below"])
def test_a_pack_runs_in_an_empty_home_and_binds_nothing_else(packed, empty, root):
    hello = empty.call("core/helloworld/.plan", "--json").json
    shown = unpack(empty, packed, "--at", root).out
    assert f"{TOOL} 1.2.0: tool" in shown and "exec sh -c 'echo fetched'" in shown
    assert "MODE=fast" in shown and empty.run_ids() == []
    nodes = empty.tree(f"{root}/.tree")
    assert states(nodes) == dict.fromkeys(("fetch", "build", "test"), "succeeded")
    assert empty.lines("seen") == ["1.2.0 fast"]
    assert os.listdir(empty.map / "core/tools") == ["fetch"]
    assert empty.call("core/helloworld/.plan", "--json").json == hello
    assert empty.call("check", "--json").json["findings"] == []
    assert "Nothing to add" in empty.call("unpack", packed, "--at", root).out


def test_the_bytes_depend_on_the_content_alone(project, packed, empty):
    first = packed.read_bytes()
    for path in project.home.rglob("*.toml"):
        os.utime(path, (0, 0))
        path.chmod(0o600)
    assert pack(project).read_bytes() == first
    unpack(empty, packed)
    assert pack(empty).read_bytes() == first


def test_a_pack_meets_its_own_nodes_in_the_home_that_made_it(project, packed):
    assert "Nothing to add" in unpack(project, packed).out
    added = unpack(project, packed, "--at", "core/second", "--json").json
    assert added["nodes"] == ["core/second", "core/second/build", "core/second/test"]
    assert project.call("core/second/.tree").code == 0


def behaviour(project, root):
    """Each callable's release, arguments and settings, and all that it waits for."""
    text = project.call(f"{root}/.plan", "--json").out.replace(root, "ROOT")
    plan, before = json.loads(text), {}
    for node in plan["nodes"]:
        direct = [edge["from"] for edge in plan["edges"] if edge["to"] == node["id"]]
        before[node["id"]] = set(direct).union(*(before[one] for one in direct))
    callables = {node["id"]: node for node in plan["nodes"] if node["callable"]}
    return {key: (node, before[key] & set(callables)) for key, node in callables.items()}


@pytest.mark.parametrize("seed", range(8))
def test_a_random_subtree_keeps_its_plan(project, empty, seed):
    rng = random.Random(seed)
    ids = ["core/a", "core/b", "core/c"]
    while len(ids) < 16:
        ids.append(f"{rng.choice(ids)}/n{len(ids)}")
    ids.sort()
    for index, node in enumerate(ids):
        flow = {}
        earlier = [one for one in ids[:index] if not node.startswith(one + "/")]
        for verb in ("requires", "extends", "enhances", "see-also", "includes"):
            if earlier and rng.random() < (0.08 if verb == "includes" else 0.3):
                target = rng.choice(earlier)
                flow[verb] = rng.choice([target, "./" + os.path.relpath(target, node)])
        settings = {
            "retries": rng.randrange(3),
            "env": {rng.choice("XY"): str(index)},
            "timeout": "2s",
        }
        settings |= {"when": {"env": {"UNSET": ""}}, "order": "parent-success", "secrets": "S"}
        flow |= {key: value for key, value in settings.items() if rng.random() < 0.3}
        is_leaf = not any(one.startswith(node + "/") for one in ids)
        project.sh(node, **flow) if is_leaf or rng.random() < 0.4 else project.flow(node, **flow)
    root = rng.choice(ids[8:])
    at = rng.choice([root, "core/new/place"])
    unpack(empty, pack(project, root), "--at", at)
    assert behaviour(empty, at) == behaviour(project, root)
    assert empty.call("check").code == 0


def test_a_moved_file_keeps_its_comments_and_a_pointer_out_is_left_behind(project, empty):
    text = 'schema = "swaw.async.flow/v1"\nrequires = ["../../helloworld"]  # Why.\n'
    project.sh("core/a/b")
    project.write(project.map / "core/a/b/flow.toml", text)
    project.flow("core/a", see_also="../private")
    project.sh("core/private")
    assert "'../private' is left out" in project.call("pack", "core/a", "-o", "app.pack").err
    unpack(empty, project.root / "app.pack", "--at", "core/x/y")
    moved = (empty.map / "core/x/y/b/flow.toml").read_text()
    assert moved == text.replace("../../", "core/")
    assert empty.call("core/x/y/.tree").code == 0


def test_a_playbook_brings_the_skills_that_it_includes(project, empty):
    project.sh("core/a/b")
    project.flow("team/daily", kind="collection", includes="core/a")
    unpack(empty, pack(project, "team/daily"), "--at", "mine/daily")
    assert states(empty.tree("mine/daily/.tree")) == {"b": "succeeded"}


def test_a_batch_travels_with_its_template_and_can_be_repeated(project, empty):
    project.sh("core/job/prepare")
    project.sh("core/each", requires="core/job/prepare")
    for home in (project, empty):
        home.write(".swaw/admin/context/a", "")
    expand = ("skill", "expand", "core/each", "--over", "context:*", "--json", "--at")
    project.call(*expand, "core/job/parts")
    assert "space context" in project.call("pack", "core/job", "-o", "app.pack").err
    unpack(empty, project.root / "app.pack", "--at", "core/moved")
    assert empty.call("check", "--json").json["findings"] == []
    empty.write(".swaw/admin/context/b", "")
    empty.sh("core/each", "true")
    done = empty.call(*expand, "core/moved/parts").json
    assert (done["added"], done["updated"]) == (["core/moved/parts/b"], ["core/moved/parts/a"])


def test_copies_are_not_added_to_a_batch_that_has_dropped_them(project):
    project.sh("core/template")
    items = [project.write(f".swaw/admin/context/{name}", "") for name in "ab"]
    expand = ["skill", "expand", "core/template", "--over", "context:*", "--at", "core/batch"]
    project.call(*expand)
    project.call("pack", "core/batch", "-o", "b.pack")
    items[0].unlink()
    project.call(*expand)
    refused_whole(project, project.root / "b.pack", "--yes", code="exists", says="core/batch")


def test_a_higher_release_here_does_not_replace_the_packs(packed, empty):
    publish(empty, "1.3.0")
    assert "pinned" in unpack(empty, packed).err
    empty.tree("core/ci/app/.tree")
    assert empty.lines("seen") == ["1.2.0 fast"]
    assert "Nothing to add" in unpack(empty, packed).out


def test_without_a_terminal_the_refusal_lists_what_would_run(packed, empty):
    refused_whole(empty, packed, code="unconfirmed", says=["--yes", "echo fetched", TOOL])


def test_the_list_shows_what_a_status_call_would_run(project, empty):
    project.exec("core/p", "sh", "-c", status=["echo hidden"], env={"A": "1"})
    file = project.root / "p.pack"
    assert project.call("pack", "core/p", "-o", file).code == 0
    refused_whole(empty, file, code="unconfirmed", says="core/p: exec sh -c 'echo hidden'")
    added = empty.call("unpack", file, "--yes", "--json").json
    assert added["statusCommands"] == {"core/p": "exec sh -c 'echo hidden'"}
    assert added["variables"] == {"core/p": {"A": "1"}}


@pytest.mark.parametrize("file", ["-", ".swaw/admin/map/core/helloworld/skill.toml"])
def test_a_pack_is_not_written_to_stdout_or_over_a_node(project, file):
    before = snapshot(project)
    project.refused("pack", "core/helloworld", "-o", file, code="usage")
    assert snapshot(project) == before


def test_a_node_here_that_has_moved_on_to_a_higher_release_is_named(packed, empty):
    unpack(empty, packed)
    publish(empty, "1.3.0")
    assert "core/ci/app/build: here already" in unpack(empty, packed).err


def test_a_skill_here_never_moves_to_the_packs_release_unasked(packed, empty):
    publish(empty, "1.1.0")
    empty.skill("core/mine", TOOL, "tool")
    refused_whole(empty, packed, "--yes", code="upgrade", says=["core/mine", "1.2.0"])
    assert "core/mine would run" in unpack(empty, packed, "--allow-upgrade").err


@pytest.mark.parametrize(
    ("prepare", "words", "code"),
    [
        (lambda home: home.sh("core/ci/app/test"), ["--yes"], "exists"),
        (lambda home: home.sh("core/tools/fetch"), ["--yes", "--at", "core/new"], "exists"),
        (lambda home: None, ["--yes", "--at", "core/helloworld"], "exists"),
        (lambda home: None, ["--yes", "--at", "core/tools"], "exists"),
        (lambda home: None, ["--yes", "--at", "other/x"], "misplaced-skill"),
        (lambda home: None, ["--yes", "--at", "core/helloworld/flow.toml"], "invalid-name"),
        (lambda home: publish(home, "1.2.0", "other"), ["--yes"], "version-taken"),
        (lambda home: (home.map / "core/ci").symlink_to(home.root / "x"), ["--yes"], "link"),
    ],
)
def test_nothing_is_overwritten_or_installed_unasked(packed, empty, prepare, words, code):
    prepare(empty)
    refused_whole(empty, packed, *words, code=code)


def test_pack_refuses_what_would_not_run(project):
    project.skill("core/a", TOOL, "tool")
    project.refused("pack", "core/a", "-o", "x", code="missing-release")
    project.sh("core/a", requires="../gone")
    project.refused("pack", "core/a", "-o", "x", code="missing-reference")
    project.refused("pack", "core/helloworld", "-o", "no/x", code="io", says="no/x")
    assert os.listdir(project.root) == [".swaw"]


def with_member(file, name, content=b"x", mode=stat.S_IFREG, *, listed=True):
    """Rewrites a pack with one member added, replaced or removed, and its index made to agree."""
    with zipfile.ZipFile(file) as archive:
        members = {one: archive.read(one) for one in archive.namelist()}
    index = json.loads(members["swaw-pack.json"])
    if listed:
        index["files"][name] = hashlib.sha256(content).hexdigest()
    members |= {"swaw-pack.json": json.dumps(index), name: content}
    with zipfile.ZipFile(file, "w") as archive:
        for one, data in members.items():
            entry = zipfile.ZipInfo(one)
            entry.external_attr = (mode if one == name else stat.S_IFREG) << 16
            if data is not None:
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


FLOW = "map/core/ci/app/flow.toml"
HEAD = b'schema = "swaw.async.flow/v1"\n'


@pytest.mark.parametrize(
    ("member", "says"),
    [
        ({"name": "../../../../out"}, "leads outside"),
        ({"name": "map/core/../../../../flow.toml"}, "leads outside"),
        ({"name": "map/core/ci\\..\\..\\x/flow.toml"}, "leads outside"),
        ({"name": f"/{FLOW}"}, "leads outside"),
        ({"name": f"{RELEASE}/../../tool"}, "leads outside"),
        ({"name": "map/core/flow.toml", "content": HEAD}, "belongs to no node"),
        ({"name": FLOW, "content": b"../x", "mode": stat.S_IFLNK}, "is a link"),
        ({"name": FLOW, "content": HEAD, "listed": False}, "differs"),
        ({"name": FLOW, "content": None, "listed": False}, "missing"),
        ({"name": FLOW, "content": b"#" * 2**21}, "larger than"),
        ({"name": FLOW, "content": b"not toml"}, "not valid TOML"),
        ({"name": FLOW, "content": HEAD + b'requires = "core/helloworld"'}, "no node of the pack"),
        ({"name": "map/core/ci/app/help.md", "listed": False}, "not listed"),
        ({"name": f"{RELEASE}/tool"}, "is damaged"),
        ({"name": f"{RELEASE}/second"}, "is damaged"),
        ({"name": "swaw-pack.json", "content": b'{"schema": "swaw.async.pack/v2"}'}, "newer"),
    ],
)
def test_an_escaping_or_altered_pack_changes_nothing(packed, empty, member, says):
    with_member(packed, **member)
    refused_whole(empty, packed, "--yes", code="damaged-pack", says=says)


@pytest.mark.parametrize(("stated", "code"), [(2**32 - 2, "too-large"), (10, "damaged-pack")])
def test_a_bomb_is_refused_whether_it_states_its_size_or_not(packed, empty, stated, code):
    with_member(packed, name := f"{RELEASE}/tool", bytes(2**22))
    raw = bytearray(packed.read_bytes())
    struct.pack_into("<I", raw, raw.rindex(name.encode()) - 22, stated)
    packed.write_bytes(raw)
    refused_whole(empty, packed, "--yes", code=code)


def test_a_cut_or_a_flipped_byte_is_refused_or_harmless(packed, empty):
    rng, sound = random.Random(0), packed.read_bytes()
    unpack(empty, packed)
    before, codes = snapshot(empty), set()
    for _ in range(60):
        raw, at = bytearray(sound), rng.randrange(len(sound))
        raw[at] ^= 1 << rng.randrange(8)
        packed.write_bytes(raw[:at] if rng.random() < 0.1 else raw)
        result = empty.call("unpack", packed, "--yes", "--json").json
        codes.add(result["error"]["code"] if "error" in result else len(result["nodes"]))
    assert codes - {"too-large"} == {"damaged-pack", 0}
    assert snapshot(empty) == before


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_a_failed_rename_undoes_the_others(packed, empty, monkeypatch, failing):
    rename, moved = os.rename, []

    def unreliable(source, destination):
        if ".work" not in destination:
            moved.append(destination)
            if len(moved) == failing:
                raise OSError(28, "No space left on device")
        rename(source, destination)

    monkeypatch.setattr(os, "rename", unreliable)
    refused_whole(empty, packed, "--yes", code="io")


@pytest.mark.parametrize(("moment", "is_made"), [(1, False), (3, True)])
def test_a_kill_leaves_nothing_or_what_the_next_call_completes(packed, empty, moment, is_made):
    before = snapshot(empty)
    killed = empty.swaw("unpack", packed, "--yes", prefix=[*KILLED_AT_RENAME, str(moment)])
    assert killed.code == -signal.SIGKILL and not (empty.map / "core/ci").exists()
    assert (snapshot(empty) != before) == is_made
    assert ("Nothing to add" in empty.call("unpack", packed).out) == is_made
    assert empty.call("core/ci/app/.tree").code == (0 if is_made else 1)


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"\n", 1), (None, 130)])
def test_a_terminal_is_asked(packed, empty, answer, code):
    ours, theirs = os.openpty()
    process = empty.popen("unpack", packed, stdin=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    while b"[y/N]" not in shown:
        shown += os.read(ours, 4096)
    os.write(ours, answer) if answer else process.send_signal(signal.SIGINT)
    assert finish(process).code == code and b"echo fetched" in shown
    os.close(ours)
    assert (empty.map / "core/ci").exists() == (code == 0)
