"""Flows that are moved or changed. Batch records hold digests of these bytes, so they are fixed."""

import pytest
import tomlkit

from swaw_async.protocol.rewriting import EMPTY_FLOW, moved_flow, rewritten, table_of

HEAD = EMPTY_FLOW.decode()


def moved(text, to="core/u/v"):
    return moved_flow(text.encode(), "core/t/a", "core/t", to).decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        'requires="{inside}"',
        'requires = [ \'{inside}\' ,"""{outside}""",\'../b\' ]  # Why.\n',
        'requires = [\n\t"{outside}",  # One.\n  # "{inside}",\n  "{inside}"\n]\n',
        "# Without '{outside}' this fails.\ncleanup = '{outside}'\n",
        'inputs.x = {{from="{inside}",output="o"}}\ninputs . y = {{from="../b",output="o"}}\n',
        '[inputs.x]\nfrom = "{inside}"\noutput = "o"\n[env]\nA = "#"\n'
        '[inputs.y]\nfrom = "{outside}"\noutput = "o"\n',
    ],
)
def test_a_move_changes_only_the_references(text, newline):
    text = (HEAD + text).replace("\n", newline)
    before = text.format(inside="core/t/b", outside="../../x")
    for root in ("core/u/v", "core/u/w"):
        assert moved(before, root) == text.format(inside=f"{root}/b", outside="core/x")


def test_a_bom_is_dropped_only_from_a_file_that_changes():
    assert moved(f'\ufeff{HEAD}requires = "../b"') == f'\ufeff{HEAD}requires = "../b"'
    assert moved(f'\ufeff{HEAD}requires = "../../x"') == f'{HEAD}requires = "core/x"'


def test_a_value_that_looks_like_a_reference_stays_and_so_do_the_comments():
    text = HEAD + "requires = '{}'  # Why.\nenv = {{ A = '../../x' }}\n"
    assert moved(text.format("../../x")) == text.format("core/x")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_adding_and_removing_keeps_the_other_comments(newline):
    text = HEAD + "# Why.\nrelated = [\n    'a',\n    'b',  # B.\n]\n\n[env]\nA = '1'  # A.\n"
    raw = text.replace("\n", newline).encode()
    wanted = table_of(raw) | {"related": ["b"], "env": {"A": "1", "B": "2"}}
    expected = text.replace("    'a',\n", "") + 'B = "2"\n'
    assert rewritten(raw, wanted, {}) == expected.replace("\n", newline).encode()


def test_the_copies_of_a_template_are_not_parsed_one_by_one(monkeypatch):
    parsed, parse = [], tomlkit.parse
    monkeypatch.setattr(tomlkit, "parse", lambda text: parsed.append(text) or parse(text))
    for number in range(3):
        moved(HEAD + "requires = 'core/t/b'  # By hand.\n", f"core/batch/n{number}")
        moved(HEAD + f"requires = '../n{number}'  # Unchanged.\n")
        moved(HEAD + f'requires = "core/t/n{number}"\n')
    assert len(parsed) == 1
