"""Compares `find` with SQLite's own BM25 on an Agent Skills collection and labelled questions.

Fails if `find` puts the right skill first less often than the best of the plain indexes.
"""

import argparse
import asyncio
import contextlib
import re
import sqlite3
import statistics
import sys
import tempfile
from pathlib import Path

from swaw_async import open_home
from swaw_async.api.editing import create_home
from swaw_async.api.skills import import_skills

QUESTIONS = Path(__file__).with_name("search_questions.tsv")
SHOWN = 10
# FTS5 as it comes; with its stemmer; and with that and more weight on the name and the summary.
PLAIN_INDEXES = {
    "BM25": ("unicode61", "1, 1, 1"),
    "BM25, stemmed": ("porter unicode61", "1, 1, 1"),
    "BM25, stemmed, weighted": ("porter unicode61", "5, 3, 1"),
}


def bm25_answers(texts, questions, tokenizer, weights):
    """`texts` has each skill's help by its name. For each question, the best names."""
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE t USING fts5(name, head, body, tokenize='{tokenizer}')")
        rows = [(name, *text.partition("\n")[::2]) for name, text in texts.items()]
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        query = f"SELECT name FROM t WHERE t MATCH ? ORDER BY bm25(t, {weights}) LIMIT {SHOWN}"
        words = (re.findall(r"\w+", question) for question in questions)
        expressions = (" OR ".join(f'"{word}"' for word in some) for some in words)
        return [[row[0] for row in db.execute(query, (one,))] for one in expressions]


def figures(answers, labels):
    """How often the right one is first, and among the first five; and the mean reciprocal rank."""
    pairs = zip(answers, labels, strict=True)
    ranks = [names.index(label) + 1 if label in names else None for names, label in pairs]
    within = [sum(rank is not None and rank <= most for rank in ranks) for most in (1, 5)]
    return *within, statistics.mean(1 / rank if rank else 0 for rank in ranks)


async def compare(skills, labelled, root):
    """Imports the collection into a new DataHome at `root`. The figures of each index, by name."""
    questions, labels = zip(*labelled, strict=True)
    await create_home(str(root))
    home = open_home(root)
    imported, _ = await import_skills(home, str(skills), "core/skills", (), force=False)
    ids = {Path(one.folder).name: one.id for one in imported}
    texts = {name: (await home.describe(node))["help"] for name, node in ids.items()}
    answers = {
        name: bm25_answers(texts, questions, *settings) for name, settings in PLAIN_INDEXES.items()
    }
    answers["swaw find"] = []
    name_of = {node: name for name, node in ids.items()}
    for question in questions:
        found = await home.find(question, limit=SHOWN)
        answers["swaw find"].append([name_of.get(match.id) for match in found.matches])
    return {name: figures(some, labels) for name, some in answers.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skills", type=Path, help="a directory of Agent Skills folders")
    parser.add_argument(
        "--questions", type=Path, default=QUESTIONS, help="lines of a question, a tab and a folder"
    )
    options = parser.parse_args()
    lines = options.questions.read_text(encoding="utf-8").splitlines()
    labelled = [line.split("\t") for line in lines if line and not line.startswith("#")]
    with tempfile.TemporaryDirectory() as scratch:
        results = asyncio.run(compare(options.skills.absolute(), labelled, Path(scratch, ".swaw")))
    print(f"{f'{len(labelled)} questions':<26}{'first':>6}{'in five':>9}{'MRR':>7}")
    for name, (first, in_five, reciprocal) in results.items():
        print(f"{name:<26}{first:>6}{in_five:>9}{reciprocal:>7.3f}")
    return int(results["swaw find"][0] < max(one[0] for one in results.values()))


if __name__ == "__main__":
    sys.exit(main())
