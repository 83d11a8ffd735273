"""A small file is planned in proportion to its size, or refused at a stated limit."""

import contextlib
import cProfile
import itertools
import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swaw_async.home.maps.reader import SkillMaps
from swaw_async.planner.build import make_plan
from swaw_async.planner.each.exclusions import Exclusions
from swaw_async.planner.exports import ExportedPaths
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import Target, is_within

HEAD = 'schema = "swaw.async.flow/v1"\n'
BIG = f'params.a = "{"x" * 60_000}"\n'
VALUES = ", ".join(f'"v{number}"' for number in range(5000))
PAST_A_LIMIT = {
    "a key has more than 16 parts": "a" + ".a" * 20_000 + " = 1",
    "more than 16 parts": "[a" + ' . "a"' * 16 + "]",
    "more than 100 digits": "cpus = 0x" + "f" * 5000,
    "has over 4,096 characters": f'outputs.a = {{ path = "a", export = "{"e/" * 50_000}e" }}',
    "over 10,000 patterns": f"sources = {['{a,b}' * 9 + str(one) for one in range(30)]}",
    "come to over 4 MiB; pass": f'{BIG}confirm = "{"$a" * 100}"',
    "in core/t come to over 4 MiB": BIG + "".join(f'env.V{one} = "$a"\n' for one in range(100)),
    "over 512 MiB": f'{BIG}env.V = "$a$a$b"\neach.matrix.b = [{VALUES}]',
}
GROWING = {
    "exports": lambda names: {"outputs": {one: {"path": one, "export": one} for one in names}},
    "missing references": lambda names: {"requires": [f"../{one}" for one in names]},
    "missing sources": lambda names: {"sources": [x for one in names for x in (one, f"!x{one}")]},
    "choices": lambda names: {"params": {"a": {"choices": names, "default": names[0]}}},
    "exclusions": lambda names: {
        "each": {"matrix": {"a": names}, "exclude": [{"a": one} for one in names[1:]]}
    },
}


@pytest.mark.parametrize("says", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(project, says):
    project.sh("core/t")
    project.write(project.map / "core/t/flow.toml", HEAD + PAST_A_LIMIT[says])
    project.refused("core/t/.tree", says=says)


def test_the_limit_on_keys_holds_for_tasks_and_names_the_line(project):
    project.write("swaw.toml", "[tasks]\nt" + ".a" * 20_000 + " = 1")
    project.refused("t", code="invalid-document", says="swaw.toml:2: a key has more than 16 parts")


def test_an_env_file_cannot_double_its_values_without_end(project):
    lines = "".join(f"A{number + 1}=${{A{number}}}${{A{number}}}\n" for number in range(40))
    project.write(".env", "A0=xxxxxxxxxx\n" + lines)
    project.sh("core/t", env_file=".env")
    project.refused("core/t", code="too-large", says=[".env:19:", "over 4 MiB"])


def test_a_task_that_is_too_large_when_written_out_is_named(project):
    outputs = [f"{'o' * 60}{number}" for number in range(8000)]
    project.write("swaw.toml", f"[tasks.t]\nrun = ':'\noutputs = {outputs}")
    project.refused("t", says="the task t: written out, it takes over 1 MiB")


def test_dots_and_digits_in_text_and_comments_are_no_keys_and_no_numbers(project):
    text = "a." * 40 + "1" * 200
    tasks = f'# {text}\nenv.A = \'{text}\'\nenv.B = """"{text}\n{text}""""\n'
    project.write("swaw.toml", f"{tasks}[tasks]\nt = 'echo $A'")
    assert project.call("t").out == text + "\n"


@pytest.mark.parametrize("kind", GROWING)
def test_planning_takes_a_linear_number_of_calls(project, kind):
    def calls(count):
        project.sh(f"core/t{count}", **GROWING[kind]([f"n{one}" for one in range(count)]))
        request = PlanRequest(Target(f"core/t{count}", "tree"), project.caller())
        with cProfile.Profile() as profile, contextlib.suppress(Refusal):
            make_plan(SkillMaps(project.open().layout), request)
        return sum(entry.callcount for entry in profile.getstats())

    calls(2)  # The first plan also builds the validators.
    assert calls(1000) < 5.5 * calls(200)


def test_many_sources_are_judged_as_few_are(project):
    for name in ("kept", "dropped"):
        project.write(f"src/{name}.c", "")
    few = ["src/kept.c", "src/dropped.c", "src/*.h", "src", "!src/dropped.c"]
    found = []
    for sources in (few, [*few, *(f"!other{number}" for number in range(40))]):
        project.sh("core/t", sources=sources)
        found.append([one["message"] for one in project.refused("core/t")["problems"]])
    assert found[0] == found[1]
    assert [message.split("'")[1] for message in found[0]] == ["src/dropped.c", "src/*.h"]


@given(st.lists(st.lists(st.sampled_from("ab"), min_size=1, max_size=4), max_size=8))
def test_an_export_has_a_rival_if_an_earlier_one_overlaps_it(parts):
    paths, exported = [posixpath.join(*one) for one in parts], ExportedPaths()
    for number, path in enumerate(paths):
        earlier = enumerate(paths[:number])
        rivals = [f"n{at}" for at, one in earlier if is_within(one, path) or is_within(path, one)]
        assert exported.add(path, f"n{number}") in (rivals or [None])


@given(st.lists(st.dictionaries(st.sampled_from("ab"), st.sets(st.sampled_from("123")))))
def test_an_item_is_excluded_if_one_table_has_all_its_values(tables):
    for a, b in itertools.product("123", repeat=2):
        item = {"a": a, "b": b}
        expected = any(all(item[name] in table[name] for name in table) for table in tables)
        assert Exclusions(tables).cover(item) == expected
