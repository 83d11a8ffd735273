import pytest

from swaw_async.home.spaces.mounts import web_directory
from swaw_async.protocol.errors import Refusal
from tests.home.spaces.remotes import failed_sync, listed, mount, sync
from tests.home.spaces.scripted_server import SIGN_IN_FORM, Reply, file, index, page, redirect

FILES = {f"/d/{name}": file(name) for name in "abc"}
NEXT = '<a href="?page=2">Next</a>'


@pytest.mark.parametrize(
    ("address", "link"),
    [
        ("/d/?page={}", '<a href="{}"><img src="arrow.png"></a>'),
        ("/d/?offset={}0&limit=10", '<a href="{}">further</a>'),
        ("/d/?marker=m{}", '<a href="{}">further</a>'),
        ("/d/?sort=name&pageToken=t{}", '<a href="{}">further</a>'),
        ("/d/?seite={}", '<a href="{}">7</a>'),
        ("/d/?x={}", '<a href="{}">Next page &raquo;</a>'),
        ("/d/?x={}", '<link rel="next" href="{}">'),
        ("/d/index.php?page={}", '<a href="{}">further</a>'),
        ("/d/page/{}/", '<a href="{}">&raquo;</a>'),
        ("/d/index-{}.html", '<a href="{}">Next</a>'),
        ("/d/{}/", '<a rel="next" href="{}">weiter</a>'),
        ("/list?dir=d&x={}", '<a rel="nofollow next" href="{}">weiter</a>'),
        ("/d/?x={}", None),
        ("/d/?x=a{}", '<a href="{}"><img alt="Next"></a>'),
        ("/d/?pn={}", '<a href="{}">下一页</a>'),
    ],
)
def test_every_page_is_read(site, address, link):
    def leading_on(name, number):
        target = address.format(number)
        if link is None:
            return index(name, Link=f'</d/>; rel="first", <{target}>; rel="next"')
        return index(name, more=link.format(target.replace("&", "&amp;")))

    site.routes = FILES | {
        "/d/": leading_on("/d/a", 2),
        address.format(2): leading_on("/d/b", 3),
        address.format(3): index("/d/c"),
    }
    assert listed(site.url + "/d/") == ["a", "b", "c"]


def test_pages_that_link_to_each_other_are_read_once(site):
    pager = "".join(f'<a href="?page={number}">{number}</a>' for number in (1, 2, 3))
    site.routes = FILES | {
        "/d/": index("a", more=pager),
        "/d/?page=1": redirect("/d/"),
        "/d/?page=2": index(more=pager + '<a href="?page=2&sort=size">Size</a>'),
        "/d/?page=3": index("b", more=pager + '<a rel="next" href="?page=1">Next</a>'),
    }
    assert listed(site.url + "/d/") == ["a", "b"]
    assert [one for one in site.targets() if "?" in one] == [f"/d/?page={n}" for n in (1, 2, 3)]


def test_sort_links_and_files_named_like_pagers_are_no_pages(site):
    sorts = ("?C=N;O=D", "?C=M&O=A", "?sort=size&order=asc&offset=0", "?download=zip")
    names = ["2", "more", "next", "page2.html"]
    site.routes = {f"/page/{name}": file("") for name in names}
    site.routes["/page/"] = index(*names, more="".join(f'<a href="{s}">Name</a>' for s in sorts))
    assert listed(site.url + "/page/") == names
    assert [one.target for one in site.requests if one.method == "GET"] == ["/page/"]


def test_pages_that_the_pager_leaves_out_are_read(site):
    last = '<a href="?page=3">Last</a>'
    site.routes = FILES | {"/d/": index("a", more=last), "/d/?page=2": index("b", more=last)}
    site.routes["/d/?page=3"] = index("c")
    assert listed(site.url + "/d/") == ["a", "b", "c"]


def test_a_search_form_and_an_action_are_no_pagers(site):
    more = '<input name="q"><input type="hidden" name="page" value="1"><a href="?delete=7">x</a>'
    site.routes = FILES | {"/d/": index("a", more=more)}
    assert listed(site.url + "/d/") == ["a"]


def test_the_query_of_a_mounted_directory_is_sent(site):
    more = '<a href="?keyword=rain&amp;page=2">Next</a>'
    site.routes = FILES | {"/d/": index(*"abc"), "/d/?keyword=rain": index("a", more=more)}
    site.routes["/d/?keyword=rain&page=2"] = index("c")
    assert listed(site.url + "/d/?keyword=rain") == ["a", "c"]


def test_a_link_with_a_query_is_taken_or_named(project, site):
    links = '<a href="a?v=3">First</a><a href="b?x=1">b?x=1</a><a href="c?delete=1">Delete</a>'
    site.routes = {"/d/": page(links), "/d/a?v=3": file("a"), "/d/b?x=1": file("b")}
    mount(project, site.url + "/d/")
    result = sync(project)
    assert result["added"] == ["a", "b"]
    assert "may be an action" in str(result["skipped"])
    assert "/d/c?delete=1" not in site.targets()


def test_a_listing_without_a_final_slash_is_a_directory(site):
    heading = "<h1>Index of /d</h1>"
    site.routes = FILES | {"/d": index("/d/a", "/d/sub", "/d/notes", more=heading)}
    site.routes |= {"/d/sub": index("sub/b", more=heading), "/d/sub/b": file("b")}
    site.routes["/d/notes"] = page("<html>notes</html>")
    assert listed(site.url + "/d") == ["a", "notes", "sub/b"]


def test_the_next_chapter_of_a_manual_stays_a_file(site):
    site.routes = {
        "/d/": page('<a rel="next" href="intro.html">Introduction</a>'),
        "/d/intro.html": page('<a rel="next" href="/elsewhere.html">Elsewhere</a>'),
    }
    assert listed(site.url + "/d/") == ["intro.html"]


@pytest.mark.parametrize(
    ("routes", "says"),
    [
        ({}, r"/d/\?page=2 answers with HTTP 404"),
        ({"/d/?page=2": page("Too many requests")}, "page=2 is no listing"),
        ({"/d/": index("a", more='<select><option value="?page=2">')}, "or a script"),
        ({"/d/": index("a", more="<a href=\"javascript:go('Page$2')\">2</a>")}, "or a script"),
        ({"/d/?page=2": Reply(500, {})}, "500"),
        ({"/d/?page=2": index("a", more=NEXT)}, "repeats the one before"),
        ({"/d/?page=2": redirect("/d/")}, "repeats the one before"),
        ({"/d/?page=2": redirect("/x"), "/x": page(SIGN_IN_FORM)}, "sign-in"),
        ({"/d/?page=2": file('["b"]', "application/json")}, "not a directory page"),
        ({"/d/?*": lambda asked: page(f'<a href="{asked.target}0">Next</a>')}, "come to an end"),
        ({"/d/": index("a", more='<form><button name="page" value="2">')}, "with a form"),
    ],
)
def test_pages_that_cannot_all_be_read_are_refused(site, monkeypatch, routes, says):
    monkeypatch.setattr(web_directory, "MAX_PAGES_WITHOUT_NEWS", 3)
    site.routes = FILES | {"/d/": index("a", more=NEXT)} | routes
    with pytest.raises(Refusal, match=says):
        listed(site.url + "/d/")


def test_a_next_page_on_another_server_is_refused_and_the_copy_stays(project, site, other_site):
    site.routes = FILES | {"/d/": index("a", more=NEXT), "/d/?page=2": index("b")}
    mount(project, site.url + "/d/")
    assert sync(project)["added"] == ["a", "b"]
    site.routes["/d/"] = index("a", Link=f"<{other_site.url}/d/?page=2>; rel=next")
    assert "goes on at another server" in failed_sync(project)
    assert other_site.requests == []
