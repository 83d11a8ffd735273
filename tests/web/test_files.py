"""What of a Run is served, and how."""

import io
import json
import zipfile

import pytest

SCRIPT = r"""
echo '<script>1</script>' > page.html; printf 'a\0b' > data.bin; echo text > "$(printf 'caf\351')"
ln -s page.html inner; ln -s "$P/private" outer; ln -s "$P" door; mkfifo pipe; ln -s loop loop
ln -s "$P/private" "$SWAW_LOG"; echo said
"""


@pytest.fixture(scope="module")
def listing(ui):
    ui.project.write("private", "not for the page")
    ui.project.sh("core/files", SCRIPT)
    run_id = ui.start("core/files")
    ui.events(run_id)
    return ui.get(f"runs/{run_id}/files", path="core/files") | {"run": run_id}


def test_a_listing_says_what_can_be_opened(ui, listing):
    entries = {one["name"]: one for one in listing["entries"]}
    assert {name: one["kind"] for name, one in entries.items() if not one["address"]} == {
        "outer": "outside",
        "door": "outside",
        "pipe": "other",
        "loop": "other",
    }
    odd = ui.request(entries["caf\\udce9"]["address"])
    assert (odd.body, odd.headers["content-type"]) == (b"text\n", "text/plain; charset=utf-8")
    assert "attachment" in ui.request(entries["data.bin"]["address"]).headers["content-disposition"]
    assert ui.request(entries["inner"]["address"]).body == b"<script>1</script>\n"


def test_a_file_is_sandboxed_and_its_key_opens_nothing_else(ui, listing):
    address, run_id = listing["address"], listing["run"]
    assert ui.root.strip("/") not in address
    policy = ui.request(f"{address}/page.html").headers["content-security-policy"]
    assert policy.startswith("sandbox; default-src 'none';")
    assert "script" not in policy
    key, other = address.split("/")[2], ui.start("core/helloworld")
    for path in (
        f"/{key}/api/runs",
        address.replace(run_id, other),
        address.replace(run_id, "last"),
    ):
        assert ui.request(path).status == 403


@pytest.mark.parametrize(
    "path",
    [
        "outer",
        "door/private",
        "pipe",
        "../../plan.json",
        "%2e%2e/%2E%2E/_logs",
        "../" * 6 + "private",
        "a%00",
    ],
)
def test_nothing_outside_the_nodes_is_reached(ui, listing, path):
    assert ui.request(f"{listing['address']}/{path}").status == 404
    found = ui.get(f"runs/{listing['run']}/files", path=f"core/files/{path}")
    assert (found["address"], found["entries"], found["size"]) == (None, [], 0)


def test_a_zip_and_a_log_follow_no_link(ui, listing):
    archive = zipfile.ZipFile(io.BytesIO(ui.request(listing["address"] + "?save").body))
    assert archive.read("files/outer").decode() == str(ui.project.root / "private")
    assert archive.read("files/data.bin") == b"a\0b"
    assert not any(name.startswith("files/door/") for name in archive.namelist())
    log = f"{ui.root}api/runs/{listing['run']}/log"
    assert json.loads(ui.request(f"{log}?node=core/files&kind=jsonl").body)["size"] == 0
    assert ui.request(f"{log}/download?node=core/files&kind=both").body == b"said\n"


def test_a_failed_task_has_the_files_that_it_wrote_and_no_older_ones(ui):
    ui.project.write("reports/stale.html", "of an earlier day")
    ui.project.write(
        "swaw.toml",
        """[tasks.unit]
        run = "mkdir reports/sub; echo 1 > reports/sub/index.html; truncate -s 33M big; exit 1"
        outputs = ["reports", "big"]
        """,
    )
    run_id = ui.project.call("unit").run_id
    reports = ui.get(f"runs/{run_id}/files", path="core/unit/_collected/reports/reports")
    assert [one["name"] for one in reports["entries"]] == ["sub"]
    assert ui.request(f"{reports['address']}/sub").headers["location"] == "sub/index.html"
    assert ui.request(f"{reports['address']}/sub/index.html").body == b"1\n"
    assert ui.get(f"runs/{run_id}/files", path="core/unit/_collected/big/big")["kind"] == "missing"
