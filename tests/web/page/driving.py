"""Ways to use the page in headless Chromium, as a person does."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def field(page, name):
    return page.get_by_label(name, exact=True)


def row(page, text):
    return page.locator(".row").filter(has_text=text)


def box(page, node):
    return page.locator(f'[data-node="{node}"]')


def verdict(page):
    return page.locator(".verdict")


def expect_states(page, root, **wanted):
    for name, state in wanted.items():
        expect(box(page, f"{root}/{name}")).to_have_attribute("data-state", state)


def until(name):
    return f"until [ -e $P/{name} ]; do sleep 0.02; done"


def resume(page):
    press(page, "Resume")
    press(page, "Start the resume")


def slow_double_click(page, target, between):
    """A double-click with time for the page to change between its clicks."""
    target.hover()
    expect(target).to_be_enabled()
    place = target.bounding_box()
    x, y = place["x"] + place["width"] - 8, place["y"] + place["height"] / 2
    page.mouse.click(x, y)
    between()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def posts_of(page):
    """The last parts of the paths to which the page posts from now on."""
    posts = []

    def note(request):
        if request.method == "POST" and not request.url.endswith("glimpses"):
            posts.append(request.url.rpartition("/")[2])

    page.on("request", note)
    return posts


def run_to_its_end(project, *words, **options):
    """Playwright's event loop occupies this thread, so the call is made in a process."""
    before = set(project.run_ids())
    result = project.swaw(*words, **options)
    made = set(project.run_ids()) - before
    assert len(made) == 1, result.err
    return made.pop()
