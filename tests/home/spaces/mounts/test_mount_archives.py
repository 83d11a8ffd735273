import io
import tarfile
import zipfile

import pytest

from tests.home.spaces.remotes import contents, copy_of, failed_sync, mount, sync
from tests.home.spaces.scripted_server import SIGN_IN_FORM, Reply, file, in_turn, page, redirect

fsspec = pytest.importorskip("fsspec")
slow = pytest.mark.slow


def packed(name, version):
    """An archive whose members have the same sizes and times in every version."""
    files, buffer = {"VERSION": version, "same": "same"}, io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, text in files.items():
                archive.writestr(zipfile.ZipInfo(path), text)
    else:
        with tarfile.open(fileobj=buffer, mode="w" if name.endswith(".tar") else "w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(path)
                member.size, member.mtime = len(text), 499162500
                archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        "tar::d.tgz",
        pytest.param("tar::d.tar", marks=slow),
        pytest.param("simplecache::tar::d.tar.gz", marks=slow),
        pytest.param("zip::d.zip", marks=slow),
        pytest.param("tar::simplecache::URL/d.tgz", marks=slow),
        pytest.param("tar::URL/d.tar", marks=slow),
        pytest.param("zip::simplecache::URL/d.zip", marks=slow),
        pytest.param("zip::filecache::URL/d.zip", marks=slow),
    ],
)
def test_a_replaced_archive_is_a_change(project, web, monkeypatch, tmp_path, source):
    for cache in ("simplecache", "filecache"):
        monkeypatch.setitem(fsspec.config.conf, cache, {"cache_storage": str(tmp_path / cache)})
    name = source.rpartition(":")[2].removeprefix("URL/")
    archive = (web.root if "URL" in source else project.root) / name
    archive.write_bytes(packed(name, "1.0.1"))
    mount(project, source.replace("URL/", web.url))
    first, again = sync(project), sync(project)
    assert (again["revision"], again["fetched"]["files"]) == (first["revision"], 0)
    archive.write_bytes(packed(name, "1.0.2"))
    assert sync(project)["changed"] == ["VERSION"]
    assert contents(copy_of(project)) == {"VERSION": "1.0.2", "same": "same"}


@pytest.mark.parametrize(
    ("kind", "name"), [("zip", "/d.zip"), pytest.param("tar", "/d.tgz", marks=slow)]
)
def test_an_archive_behind_a_busy_server_or_a_sign_in_page(project, site, kind, name):
    url = f"{kind}::simplecache::{site.url}{name}"
    site.routes[name] = in_turn(Reply(429, {"Retry-After": "0"}), file(packed(name, "1")))
    mount(project, url)
    assert sync(project)["added"] == ["VERSION", "same"]
    site.routes = {name: redirect("/login"), "/login": page(SIGN_IN_FORM)}
    assert "looks like a sign-in" in failed_sync(project)
    site.routes = {name: Reply(503, {"Retry-After": "900"})}
    assert "asks for a wait of 900 s" in failed_sync(project)
