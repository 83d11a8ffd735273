"""Ranking, against SQLite's own BM25 on questions that a model wrote and labelled."""

import json
import tomllib
from pathlib import Path

import pytest

from benchmarks.search_quality import compare


def write_help(project, texts):
    for node_id, text in texts.items():
        project.write(project.map / node_id / "help.md", text)


def ids(project, words):
    return [match["id"] for match in project.call("find", words, "--json").json["matches"]]


@pytest.mark.asyncio
@pytest.mark.slow
async def test_find_is_at_least_as_good_as_plain_bm25(project):
    skills = tomllib.loads(Path(__file__).with_name("skills.toml").read_text())["skill"]
    for one in skills:
        text = f"---\ndescription: {json.dumps(one['description'])}\n---\n{one['body']}"
        project.write(f"skills/{one['name']}/SKILL.md", text)
    labelled = [(question, one["name"]) for one in skills for question in one["questions"]]
    results = await compare(project.root / "skills", labelled, project.home)
    assert all(
        ours >= plain for ours, plain in zip(results["swaw find"], results["BM25"], strict=True)
    )


def test_a_long_text_with_every_word_hides_no_better_match(project):
    filler = " ".join(f"topic{number}" for number in range(1500))
    handbook = f"Handbook\n\n{filler} merge several pdf files quickly"
    write_help(project, {"core/handbook": handbook, "core/join": "Merge PDF files\n\nInto one."})
    found = project.call("find", "how can I merge several PDF files quickly?", "--json").json
    assert [match["id"] for match in found["matches"]] == ["core/join", "core/handbook"]
    assert found["everyWord"]


def test_an_exact_name_is_first_however_often_others_say_it(project):
    often = "Code review of a code review\n\n" + "code review " * 50
    write_help(
        project, {"core/x/code-review": "Look", "core/code-reviewer": often, "core/y": often}
    )
    assert ids(project, "code review") == ["core/x/code-review", "core/code-reviewer", "core/y"]
    assert ids(project, "Code-Reviewer")[:2] == ["core/code-reviewer", "core/x/code-review"]


def test_a_doer_and_its_verb_find_each_other(project):
    pairs = {"reviewer": "review", "validators": "validate", "renderer": "rendering"}
    pairs |= {"formatter": "format", "processor": "process", "classifier": "classify"}
    write_help(project, {"core/verbs": "Verbs\n\n" + " ".join(pairs.values()) + " auth"})
    write_help(project, {"core/nouns": "Nouns\n\n" + " ".join(pairs)})
    for word in (*pairs, *pairs.values()):
        assert sorted(ids(project, word)) == ["core/nouns", "core/verbs"], word
    assert ids(project, "author") == []


def test_languages_with_signs_are_told_apart(project):
    write_help(project, {"core/a": "Test C++ code", "core/csharp": "Test code", "core/b": "Test C"})
    assert [ids(project, words)[0] for words in ("c++", "C#", "c")] == [
        "core/a",
        "core/csharp",
        "core/b",
    ]
