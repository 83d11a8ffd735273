"""Plans as the page gets them: their differences, labels, settings and parameters."""

import pytest

pytest.importorskip("uvicorn")


def changes_of(answer):
    return [(*one["nodes"], one["text"]) for one in answer["changes"]]


def test_changes_are_those_of_the_project_and_not_of_the_form(ui):
    project = ui.project
    project.sh("core/diff/a", "one", env={"A": "1"}, timeout="60s", params={"n": 1})
    project.sh("core/diff/b", requires=["../a"])
    project.sh("core/diff/c", each={"matrix": {"k": ["x", "y"]}})
    since = ui.get("plan", node="core/diff")["digest"]
    form = {"node": "core/diff", "since": since, "arguments": "x", "params": "n=2", "skip": "b"}
    assert ui.get("plan", **form)["changes"] == []

    project.sh("core/diff/a", "two", env={"A": "2"}, timeout="1m", params={"n": 1})
    project.flow("core/diff/b", retries=2)
    project.flow("core/diff/c", each={"matrix": {"k": ["y", "v", "w"]}}, confirm="Sure?")
    assert changes_of(ui.get("plan", **form)) == [
        ("core/diff/a", "arguments: sh -c one sh → sh -c two sh"),
        ("core/diff/a", 'env: A = "1" → A = "2"'),
        ("core/diff/b", "retries: (none) → 2"),
        ("core/diff/c/@v", "core/diff/c/@w", "is new in the plan"),
        ("core/diff/c/@x", "is no longer in the plan"),
        ("core/diff/b", "no longer waits for core/diff/a (requires)"),
        ("the questions have changed",),
    ]
    assert ui.get("plan", node="core/diff", since="forgotten")["changes"]


def test_skip_takes_the_labels_of_the_graph(ui):
    for name in ("a/test", "b/test", "b/deep/a/test"):
        ui.project.sh(f"core/labels/{name}")
    ui.project.sh("core/needy/a", params={"who": {"help": "Who"}})
    ui.project.sh("core/needy/b")

    def skipped(node, skip):
        return [
            one["id"] for one in ui.get("plan", node=node, skip=skip)["nodes"] if one["skipped"]
        ]

    assert skipped("core/labels", "a/test, b/test") == ["core/labels/a/test", "core/labels/b/test"]
    assert skipped("core/needy", "a") == ["core/needy/a"]
    assert (
        "a/test, core/labels/b/test"
        in ui.get("plan", node="core/labels", skip="test")["error"]["message"]
    )
    assert ui.get("plan", node="core/labels", skip="nothing")["error"]["code"] == "unknown-skip"


def test_settings_read_as_they_were_written(ui):
    ui.project.flow("core/spelt", retry_delay="90s")
    outputs = {"site": {"collect": "dist"}, "log": "a.log"}
    ui.project.sh("core/spelt/a", timeout="1m", outputs=outputs, pools={"db": 2}, cache=True)
    written = {
        "timeout": "1m",
        "retry-delay": "90s",
        "pools": "db = 2",
        "cache": "true",
        "outputs": 'site = { collect = "dist" }\nlog = "a.log"',
    }
    settings = ui.get("node", node="core/spelt/a")["settingsText"]
    assert {key: set(text.split("\n")) for key, text in settings.items()} == {
        key: set(text.split("\n")) for key, text in written.items()
    }
    assert ui.get("plan", node="core/spelt")["nodes"][0]["settings"] == settings
    run = ui.get(f"runs/{ui.start('core/spelt')}")
    assert run["nodes"][0]["settings"] == settings | {"retry-delay": "1m30s"}


def test_the_fields_of_a_call_are_known_though_its_plan_is_refused(ui):
    ui.project.sh(
        "core/form/base", params={"mode": {"choices": ["a", "b"], "env": "MODE", "default": "a"}}
    )
    ui.project.sh("core/form/top", requires=["../base"], params={"who": {"help": "Who"}})
    answer = ui.get("params", node="core/form/top", params="other='a b'")
    fields = {
        one["name"]: (one["choices"], one["defaults"], one["isRequired"])
        for one in answer["fields"]
    }
    assert fields == {"who": ([], [], True), "mode": (["a", "b"], ["$MODE", "a"], False)}
    assert answer["given"] == {"other": "a b"}
    assert len(ui.get("params", node="core/form/top", mode="node")["fields"]) == 1


def test_a_group_of_instances_is_drawn_as_its_steps(ui):
    ui.project.flow("core/fold/sample", each={"matrix": {"s": ["x", "y", "z"]}})
    ui.project.sh("core/fold/sample/trim")
    ui.project.sh("core/fold/sample/align", requires=["../trim"])
    ui.project.sh("core/fold/merge", requires=["../sample/align"])
    drawing = ui.get("plan", node="core/fold")["drawing"]
    notes = {"".join(tile["lines"]): tile["note"] for tile in drawing["tiles"]}
    assert notes == {"sample/trim": "3 instances", "sample/align": "3 instances", "merge": ""}
    assert len(drawing["wires"]) == 2


def test_a_preview_names_the_variables_that_come_from_the_caller(ui):
    script = (
        'OWN=1; STAGE=${STAGE:-dev}; echo "$OWN $STAGE $LANGUAGE_X $SET $HOME $SWAW_NODE"; exit 1'
    )
    ui.project.sh("core/vars/a", script, env={"SET": "1"}, secrets=["SWAW_DEBUG", "P"])
    ui.project.sh("core/vars/b", when={"env": {"GATE": "open"}})
    run_id = ui.project.call("core/vars/.tree").run_id
    preview = ui.post(f"runs/{run_id}/resume/preview")
    assert preview["variables"] == {"GATE": False, "LANGUAGE_X": False, "P": True, "STAGE": False}
    assert preview["beganHere"] is False


def test_a_resume_does_not_start_if_it_would_reuse_less_than_was_shown(ui):
    ui.project.write("input.txt", "old")
    ui.project.sh("core/less/a", sources=["input.txt"])
    ui.project.sh("core/less/b", "exit 1")
    resume = f"runs/{ui.project.call('core/less/.tree').run_id}/resume"
    digest = ui.post(f"{resume}/preview")["digest"]
    ui.project.write("input.txt", "newer")
    assert ui.post(resume, digest=digest)["error"]["code"] == "plan-changed"
    assert "id" in ui.post(resume, digest=ui.post(f"{resume}/preview")["digest"])


def test_a_run_names_what_the_form_cannot_repeat(ui):
    ui.project.sh("core/rest/a", params={"who": {"env": "WHO", "default": "nobody"}})
    ui.project.sh("core/rest/b", params={"who": "other"})
    words = ("core/rest/.tree", "--timeout", "90s", "--no-cache", "-j", "1")
    run = ui.get(f"runs/{ui.project.call(*words, env={'WHO': 'alice'}).run_id}")
    assert (run["params"], run["call"]["jobs"]) == ({}, 1)
    assert run["otherOptions"] == ["--no-cache", "--timeout 1m30s"]
    assert run["otherValues"] == ["who=alice for core/rest/a"]
