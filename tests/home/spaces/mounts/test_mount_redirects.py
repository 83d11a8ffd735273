import shutil
import ssl
import subprocess
from itertools import cycle

import pytest

from swaw_async.protocol.errors import Refusal
from tests.home.spaces.remotes import contents, copy_of, downloaded, failed_sync, mount, sync
from tests.home.spaces.scripted_server import (
    SIGN_IN_FORM,
    Reply,
    ScriptedServer,
    file,
    index,
    page,
    redirect,
)

FILES = {"a.csv": "1,2", "doc.html": "<html>doc</html>", "README": "hi", "sub/b.csv": "3"}
SCRIPT_ONLY = '<!doctype html><div id="app"></div><script src="/app.js"></script>'
SIGN_IN_PAGES = {
    "/login?next=/data/&state=hunter2": page(SIGN_IN_FORM),
    "/accounts/login/": page('<html><a href="help.html">help.html</a></html>'),
    "/portal/": page('<html><a href="go">Continue with your company</a></html>'),
    "/gate.html": page("<p>Please sign in.</p>"),
    "/start": page(SCRIPT_ONLY),
    "/": index("data/", "about.html"),
    "/gate": file(SIGN_IN_FORM, "application/octet-stream"),
    "/form": page(SIGN_IN_FORM, Content_Disposition='inline; filename="login.html"'),
    "/signin": file("Who are you?"),
    "/session/new?return_to=/data/": file("{}", "application/json"),
}


def tree(root="/data/"):
    return {
        root: index("../", "a.csv", "doc.html", "README", "sub/"),
        root + "a.csv": file("1,2"),
        root + "doc.html": page(FILES["doc.html"]),
        root + "README": file("hi"),
        root + "sub/": index("../", "b.csv"),
        root + "sub/b.csv": file("3"),
    }


def refusal(url, scratch):
    with pytest.raises(Refusal) as caught:
        downloaded(url, scratch)
    assert caught.value.code == "sync-failed"
    return str(caught.value)


def test_a_sign_in_page_fails_the_sync_and_the_copy_stays(project, site):
    site.routes = tree()
    mount(project, site.url + "/data/")
    first = sync(project)
    for path in ("/data/a.csv", "/data/sub/"):
        site.routes = tree() | SIGN_IN_PAGES | {path: redirect("/login?next=/data/&state=hunter2")}
        message = failed_sync(project)
        assert f"{path} redirects to {site.url}/login, which looks like a sign-in" in message
        assert "hunter2" not in message
    site.routes = tree()
    assert (sync(project)["revision"], contents(copy_of(project))) == (first["revision"], FILES)


@pytest.mark.parametrize("target", SIGN_IN_PAGES)
def test_each_kind_of_sign_in_page_is_refused(site, tmp_path, target):
    for path in ("/data/sub/", "/data/a.csv"):
        site.routes = tree() | SIGN_IN_PAGES | {path: redirect(target)}
        assert "sign-in" in refusal(site.url + path, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "status"), list(zip(SIGN_IN_PAGES, cycle([302, 303, 307]))))
def test_a_sign_in_page_is_refused_wherever_it_appears(site, other_site, tmp_path, target, status):
    other_site.routes = SIGN_IN_PAGES | {"/": page(SCRIPT_ONLY)}
    places = [("/data/", path) for path in tree()]
    places += [(path, path) for path in ("/data/a.csv", "/data/doc.html", "/data/README", "/data")]
    for server in (site, other_site):
        for mounted, path in places:
            for key in (path, f"GET {path}"):
                away = {"/data": redirect("/data/"), key: redirect(server.url + target, status)}
                site.routes = tree() | SIGN_IN_PAGES | away
                assert "sign-in" in refusal(site.url + mounted, tmp_path), (mounted, key)


def test_a_sign_in_page_under_the_name_that_was_asked_for(site, other_site, tmp_path):
    refresh = page('<meta http-equiv="refresh" content="0; url=/login">')
    other_site.routes = dict.fromkeys(tree(), page(SIGN_IN_FORM))
    for path in ("/data/sub/", "/data/a.csv"):
        for reply in (page(SIGN_IN_FORM), refresh, redirect(other_site.url + path, 301)):
            site.routes = tree() | {path: reply}
            assert "sign-in" in refusal(site.url + path, tmp_path)


def test_a_page_that_is_no_listing_removes_no_files(project, site):
    site.routes = tree() | {
        "/data/": index("README", "sub/", "app/"),
        "/data/app/": page(SCRIPT_ONLY),
    }
    mount(project, site.url + "/data/")
    assert sync(project)["added"] == ["README", "sub/b.csv"]
    for html in (SCRIPT_ONLY, "<h1>Bitte anmelden</h1>"):
        site.routes["/data/sub/"] = page(html)
        assert "would lose 'sub/b.csv'" in failed_sync(project)
    site.routes["/data/sub/"] = index("../")
    assert sync(project)["removed"] == ["sub/b.csv"]


def test_a_portal_that_links_a_file_replaces_no_copy(project, site, other_site):
    site.routes = tree()
    mount(project, site.url + "/data/")
    sync(project)
    site.routes["/data/"] = redirect(other_site.url + "/portal/")
    other_site.routes["/portal/terms.pdf"] = file("terms")
    for text, says in (("Sign in with Okta", "looks like a sign-in"), ("Weiter", "would lose")):
        other_site.routes["/portal/"] = index("terms.pdf", more=f'<a href="/start">{text}</a>')
        assert says in failed_sync(project)


def test_neither_an_error_in_json_nor_no_content_is_taken_for_a_file(site, tmp_path):
    site.routes = {"/a.csv": redirect("/api/new"), "/api/new": file("{}", "application/json")}
    assert "sign-in or error page" in refusal(site.url + "/a.csv", tmp_path)
    site.routes["/a.csv"] = Reply(204, {})
    assert "HTTP 204" in refusal(site.url + "/a.csv", tmp_path)


def test_a_404_from_a_sign_in_service_is_no_dead_link(site, other_site, tmp_path):
    for target in ("/sso/start", other_site.url + "/start"):
        site.routes = tree() | {"/data/a.csv": redirect(target)}
        assert "sign-in" in refusal(site.url + "/data/", tmp_path)


def test_a_page_is_never_taken_for_a_data_file(site, tmp_path):
    site.routes["/a.csv"] = page(SCRIPT_ONLY)
    assert "sign-in" in refusal(site.url + "/a.csv", tmp_path)


def test_an_answer_that_is_not_the_content_is_refused(site, tmp_path):
    site.routes = {"/a.csv": Reply(302, {}, b"moved"), "/d/": file("{}", "application/json")}
    assert "HTTP 302 instead of its content" in refusal(site.url + "/a.csv", tmp_path)
    assert "not a directory page" in refusal(site.url + "/d/", tmp_path)


def test_the_version_of_a_sign_in_page_is_not_taken_for_the_files(project, site):
    site.routes = {"HEAD /a.csv": redirect("/login"), "/login": page(SIGN_IN_FORM)}
    mount(project, site.url + "/a.csv")
    for text in ("1", "2"):
        site.routes["/a.csv"] = file(text)
        sync(project)
        assert contents(copy_of(project)) == {"a.csv": text}


@pytest.mark.parametrize("status", [301, 302])
def test_links_are_resolved_against_where_a_tree_has_moved(site, other_site, tmp_path, status):
    other_site.routes = tree("/") | tree("/mirror/data/")
    for target in ("/v2/", other_site.url + "/", other_site.url + "/mirror/data/"):
        site.routes = tree("/v2/") | {"/data/": redirect(target, status)}
        assert downloaded(site.url + "/data/", tmp_path) == FILES


def test_directories_that_redirect_or_name_their_base(site, tmp_path):
    site.routes = {
        "/data": redirect("/data/", 301),
        "/data/": index("bare", "latest/", "based/", "old/", "empty/"),
        "/data/bare": redirect("/data/bare/", 301),
        "/data/bare/": page('<a href="a?download=1">a</a><a href="b?delete=1">Delete</a>'),
        "/data/latest/": redirect("/v3/index.html"),
        "/v3/index.html": page('<a href="/v3/a">a</a>'),
        "/data/based/": page('<base href="/data/based/in/"><a href="a">a</a>'),
        "/data/old/": redirect("/new/", 308),
        "/new/": page('<a href="/data/old/a">The data</a>'),
        "/data/empty/": redirect("/mirror/empty/"),
        "/mirror/empty/": page("<h1>Index of /mirror/empty</h1>"),
    }
    paths = ("/data/bare/a?download=1", "/v3/a", "/data/based/in/a", "/data/old/a")
    site.routes |= {path: file(path) for path in paths}
    names = ("bare/a", "latest/a", "based/in/a", "old/a")
    assert downloaded(site.url + "/data", tmp_path) == dict(zip(names, paths, strict=True))


def test_files_that_redirect_honestly(site, other_site, tmp_path):
    html = FILES["doc.html"]
    moves = {
        "cdn.csv": ("/auth/cdn.csv", file("1")),
        "release.bin": ("/asset/9?X-Amz-Signature=5", file("2", "application/octet-stream")),
        "script.csv": ("/get.php?id=1", page("3", Content_Disposition="attachment; filename=a")),
        "mislabelled.csv": ("/mislabelled.csv", page("4")),
        "doc.html": ("/doc", page(html)),
        "signed.html": ("/blob/7?sig=5", page(html)),
        "login.html": ("/login.html", page(SIGN_IN_FORM)),
    }
    other_site.routes = dict(moves.values())
    site.routes = {f"/d/{name}": redirect(other_site.url + to) for name, (to, _) in moves.items()}
    site.routes["/d/form.html"] = page(SIGN_IN_FORM)
    site.routes["/d/dead.csv"] = redirect(other_site.url + "/dead.csv")
    site.routes["/d/"] = index(*moves, "form.html", "dead.csv", more='<input type="password">')
    expected = {name: reply.body.decode() for name, (_, reply) in moves.items()}
    assert downloaded(site.url + "/d/", tmp_path) == expected | {"form.html": SIGN_IN_FORM}


def test_a_redirect_to_another_release_of_the_same_size_and_time_is_a_change(project, site):
    headers = {"Last-Modified": "Sat, 26 Oct 1985 08:15:00 GMT"}
    site.routes = {f"/v{one}/a.txt": Reply(200, headers, one.encode()) for one in "12"}
    mount(project, site.url + "/a.txt")
    for release, fetched in (("1", 1), ("1", 0), ("2", 1)):
        site.routes["/a.txt"] = redirect(f"/v{release}/a.txt")
        assert sync(project)["fetched"]["files"] == fetched
    assert contents(copy_of(project)) == {"a.txt": "2"}


def configure(monkeypatch, **settings):
    monkeypatch.setitem(pytest.importorskip("fsspec.config").conf, "http", settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"headers": {"Authorization": "Bearer hunter2", "X-Api-Key": "hunter2"}},
        {"client_kwargs": {"headers": {"Private-Token": "hunter2"}}},
        {"client_kwargs": {"cookies": {"id": "hunter2"}}},
        {"params": {"token": "hunter2"}},
    ],
)
def test_credentials_stay_with_the_mounts_server(site, other_site, tmp_path, monkeypatch, settings):
    configure(monkeypatch, **settings)
    site.routes["/data/?*"] = redirect(other_site.url + "/data/")
    other_site.routes = tree()
    assert downloaded(site.url + "/data/", tmp_path) == FILES
    assert "hunter2" in str(site.requests) and "hunter2" not in str(other_site.requests)


def test_a_login_in_netrc_goes_only_to_the_host_it_names(site, other_site, tmp_path, monkeypatch):
    netrc = tmp_path / "netrc"
    monkeypatch.setenv("NETRC", str(netrc))
    other_site.routes["/a"] = file("1")
    for entry, host, is_sent in (
        ("machine 127.0.0.1", "127.0.0.1", False),
        ("default", "localhost", False),
        ("machine localhost", "localhost", True),
    ):
        netrc.write_text(f"{entry} login me password hunter2\n")
        site.routes["/a"] = redirect(f"http://{host}:{other_site.server_port}/a")
        assert downloaded(site.url + "/a", tmp_path) == {"a": "1"}
        assert ("Authorization" in other_site.requests[-1].headers) == is_sent
        assert ("Authorization" in site.requests[-1].headers) != is_sent


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_a_tree_that_moves_to_https_keeps_its_credentials(site, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    trusting = ssl.create_default_context(cafile=certificate)
    configure(monkeypatch, ssl=trusting, headers={"X-Api-Key": "hunter2"})
    with ScriptedServer(tls) as secure:
        secure.routes = tree()
        site.routes["/data/"] = redirect(secure.url + "/data/", 301)
        assert downloaded(site.url + "/data/", tmp_path) == FILES
        assert all("X-Api-Key" in request.headers for request in secure.requests)
