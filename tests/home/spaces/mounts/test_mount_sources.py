import io
import sys
import tarfile
import zipfile

import pytest

from swaw_async.home.spaces.mounts.listing import RemoteListing
from swaw_async.home.spaces.mounts.urls import refuse_secrets, without_secrets
from swaw_async.protocol.errors import Refusal
from tests.home.spaces.remotes import contents, copy_of, mount, sync

fsspec = pytest.importorskip("fsspec")


def test_credentials_are_refused_and_neither_stored_nor_repeated(project):
    for url in (
        "https://me:hunter2@127.0.0.1/data/",
        "https://hunter2@127.0.0.1/data/",
        "ftp://me:hunter2@127.0.0.1/",
        "ftp://me:hunter2/x@127.0.0.1/",
        "ftp://me:hunter2#?@127.0.0.1/",
        "s3://key:hunter2@bucket/data",
        "zip://::https://me:hunter2@127.0.0.1/a.zip",
        "https://127.0.0.1/a.csv?token=hunter2",
        "https://127.0.0.1/a.csv?v=1&X-Amz-Signature=hunter2",
        "https://127.0.0.1/a.csv?api%5Fkey=hunter2",
        "https://127.0.0.1/a.csv#access_token=hunter2",
        "https://127.0.0.1/a.csv?t=hunter2hunter2hunter2hunter2",
        "me:hunter2@127.0.0.1/data",
    ):
        for words in (("mount", "data", url), ("mount", url, "data"), ("sync", url), (url,)):
            result = project.call("space", *words, "--json")
            assert result.json["error"]["code"] == "secret-in-url", url
            assert "hunter2" not in result.out + result.err
    assert not (project.home / "admin/spaces").exists()


def test_what_is_no_credential_passes():
    for url in (
        "sftp://me@127.0.0.1:22/data",
        "abfs://container@account.example/data",
        "github://org:repo@main/data",
        "hf://datasets/org/set@main",
        "http://127.0.0.1:8000/@scope/a.csv?download=true",
        "http://[::1]:8000/a@b/",
        "s3://bucket/keys/token=1/a.csv",
        "C:\\data\\a@b",
    ):
        refuse_secrets(url)
    said = "403, url='https://me:pw@127.0.0.1/a?sig=1&b=2' (denied)"
    assert without_secrets(said) == "403, url='https://127.0.0.1/a' (denied)"


def test_a_parameter_is_judged_by_the_words_of_its_name():
    def is_refused(query):
        try:
            refuse_secrets(f"https://127.0.0.1/a.csv?v=1&{query}")
        except Refusal:
            return True
        return False

    secret = """api_key apikey APIKey APIkey key x-api-key subscription-key rlkey AWSAccessKeyId
        X-Amz-Signature X-Goog-Credential sig Signature access_token accessToken authtoken token2
        client_secret password PassWord passwd pass pwd auth oauth Authorization jwt jsessionid
        PHPSESSID session_id code sas hmac auth[token]"""
    ordinary = """keyword keywords KeyWord keyboard monkey hockey turkey sort_key author authority
        design signal assignee significance passenger compass bypass credit secretary tokenizer
        max_tokens possession country_code"""
    assert [name for name in secret.split() if not is_refused(f"{name}=rain")] == []
    assert [name for name in ordinary.split() if is_refused(f"{name}=rain")] == []
    for words in ("heavy+rain+in+northern+Spain", "heavy%20rain%20in%20northern%20Spain"):
        assert not is_refused(f"keyword={words}&fields=temperature,rainfall,humidity")
    assert not is_refused("from=2026-01-01T00:00:00.000Z&set=global-surface-temperature-v4")
    assert is_refused("id=3f2b8c1e-9d4a-4e7b-8c55-0a1b2c3d4e5f")
    assert is_refused("keyword=dGhpcyBp+cyBub3Qg+YSBzZWNyZXQ")


def test_a_missing_package_is_named(project, monkeypatch):
    known = sys.modules["fsspec.registry"].known_implementations
    monkeypatch.setitem(known, "lake", {"class": "absent.Lake", "err": "Install lakefs-spec"})
    words = ("space", "mount", "data")
    project.refused(*words, "zip::lake://a/b.zip", code="missing-extra", says="lakefs-spec")
    project.refused(*words, "htps://127.0.0.1/", code="invalid-mount", says="'https'")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    project.refused(*words, "http://127.0.0.1/", code="missing-extra", says="swaw-async[mounts]")
    project.write("raw/a.txt", "")
    mount(project, "raw")


def test_an_archives_names_and_links_cannot_escape(project):
    with tarfile.open(project.root / "data.tgz", "w:gz") as archive:
        for name in ("./a.txt", "./d/b.txt", "../evil", "./d/../../evil"):
            member = tarfile.TarInfo(name)
            member.size = 2
            archive.addfile(member, io.BytesIO(b"ok"))
        link = tarfile.TarInfo("./link")
        link.type, link.linkname = tarfile.SYMTYPE, "../.."
        archive.addfile(link)
    mount(project, "tar::data.tgz")
    skipped = sync(project)["skipped"]
    assert "link" in skipped["link"] and "outside" in skipped[".."]
    assert contents(copy_of(project)) == {"a.txt": "ok", "d/b.txt": "ok"}
    assert not list(project.root.parent.rglob("evil"))
    assert not any(path.is_symlink() for path in project.home.rglob("*"))


def test_a_part_of_an_archive_is_fetched_by_its_checksums(project):
    def pack(text):
        with zipfile.ZipFile(project.root / "data.zip", "w") as archive:
            for name, content in {"in/a": text, "in/d/b": "b", "other": "c"}.items():
                archive.writestr(zipfile.ZipInfo(name), content)

    pack("1")
    mount(project, "zip://in::data.zip")
    sync(project)
    pack("2")
    assert sync(project)["fetched"]["files"] == 1
    assert contents(copy_of(project)) == {"a": "2", "d/b": "b"}


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_names_that_a_disk_cannot_hold_are_left_out(monkeypatch, platform):
    anywhere = ["../a", "a/../../b", "/a", "C:/a", "..\\a", "a//b", "a/./b", "a\0", "x" * 256, "d"]
    on_windows = ["a:b", "con.txt", "a.", "a?", "a\\b", "same", "D/other"]
    monkeypatch.setattr(sys, "platform", platform)
    listing = RemoteListing()
    for name in [*anywhere, *on_windows, "SAME", "d/f", "a b/..c"]:
        listing.add(name, name, {"type": "file", "size": 1})
    listing.drop_clashes()
    monkeypatch.undo()
    if platform == "linux":
        assert set(listing.skipped) == set(anywhere)
    else:
        assert set(listing.files) in ({"SAME", one, "a b/..c"} for one in ("d/f", "D/other"))
