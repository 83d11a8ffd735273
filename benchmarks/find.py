"""Times queries over a search index of 1,000,000 generated nodes, in CPU time.

The rows go through the product's indexing code, with no directories behind them. What a query in
a huge map also does, refreshing one slice and confirming its matches, is timed on a real map and
added. Fails if any query takes 100 ms or more, or if its best match does not come first.
"""

import argparse
import contextlib
import itertools
import os
import random
import statistics
import sys
import tempfile
import time

from swaw_async.home.layout import Layout
from swaw_async.home.search import refresh as search_refresh
from swaw_async.home.search.index import IndexEntry, SearchIndex
from swaw_async.home.search.ranking import rank
from swaw_async.home.search.refresh import Refresher

LIMIT_MS = 100
VERBS = ["build", "check", "deploy", "report", "fetch", "convert", "clean", "publish"]
CHINESE = ["构建", "检查", "部署", "报告", "获取", "转换", "清理", "发布"]
# Indexed last, behind all their rivals.
PLANTED = {
    "core/zz/zymurgy": ("Brew the batch", "酿造"),
    "core/zz/service": ("Restart it", "重启"),
    "core/zz/deploy-service": ("Roll out", "上线"),
    "core/zz/up": ("Up", "部署服务"),
}
QUERIES = [
    ("a rare word", "zymurgy", "core/zz/zymurgy"),
    ("a word in every node", "service", "core/zz/service"),
    ("two common words", "deploy service", "core/zz/deploy-service"),
    ("common words that never meet", "deploy fetch", None),
    ("the start of a word", "zymu", "core/zz/zymurgy"),
    ("a sentence", "how do I brew a batch for the service quickly", "core/zz/zymurgy"),
    ("a rare Chinese word", "酿造", "core/zz/zymurgy"),
    ("a Chinese word in every node", "服务", "core/zz/up"),
    ("a Chinese phrase", "部署服务", "core/zz/up"),
    ("no match", "qqqqq", None),
]


def entry(node_id, english, chinese, body=""):
    return IndexEntry(
        node_id, "bare", True, english, chinese, chinese, f"{english}\n{chinese}", body
    )


def generated(count):
    chance = random.Random(1)
    words = ["".join(chance.choices("bcdfghklmnprstvaeiou", k=7)) for _ in range(20_000)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(count - len(PLANTED)):
        verb = number % 8
        first, second, *body = chance.choices(words, cum_weights=zipf, k=14)
        yield entry(
            f"core/team{number // 10_000}/part{number // 100 % 100}/{VERBS[verb]}-{number}",
            f"{VERBS[verb].title()} the {first} service of {second}",
            f"为项目{CHINESE[verb]}这个服务的{chr(0x4E00 + number % 2000)}数据",
            " ".join(body),
        )
    yield from (entry(node_id, *summaries) for node_id, summaries in PLANTED.items())


def fill(layout, count):
    with contextlib.closing(SearchIndex(layout)) as index:
        if index.state()[0] == count:
            return
        if index.state()[0]:
            sys.exit("that directory holds an index of another size; name a new one")
        began = time.process_time()
        entries = generated(count)
        while batch := list(itertools.islice(entries, 2000)):
            index.update(batch)
        index.compact()
        print(f"indexed {count:,} nodes in {time.process_time() - began:.0f} s")


def milliseconds(work):
    times = []
    for _ in range(7):
        began = time.process_time()
        result = work()
        times.append((time.process_time() - began) * 1000)
    return statistics.median(times), result


def upkeep_ms(directory):
    layout = Layout(directory)
    for number in range(2000):
        node = layout.path("map", "core", f"part{number // 100}", f"node{number}")
        os.makedirs(node)
        for name in ("help.md", "skill.toml"):
            with open(os.path.join(node, name), "w") as file:
                file.write("Check the service\n")
    time.sleep(2.1)  # Newer files are always read again.
    search_refresh.ORDINARY = 1000  # Makes this map count as huge.
    with contextlib.closing(SearchIndex(layout)) as index:
        refresher = Refresher(index, layout.path("map"), lambda: None)
        refresher.refresh(everything=True)
        shown = rank(index, "service", 21).entries
        return milliseconds(
            lambda: (refresher.refresh(everything=False), refresher.confirm(shown))
        )[0]


def query(layout, words):
    with contextlib.closing(SearchIndex(layout)) as index:
        return rank(index, words, 21).entries


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--keep", metavar="DIR", help="keep the index there, and use it again")
    options = parser.parse_args()
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        layout = Layout(os.path.abspath(options.keep or os.path.join(scratch, "large")))
        fill(layout, options.nodes)
        upkeep = upkeep_ms(os.path.join(scratch, "real"))
        print(f"refreshing a slice and confirming the matches: {upkeep:.1f} ms, included below")
        for title, words, best in QUERIES:
            took, entries = milliseconds(lambda words=words: query(layout, words))
            first = entries[0].id if entries else None
            is_good = took + upkeep < LIMIT_MS and best in (None, first)
            failed |= not is_good
            print(f"{title:<30}{took + upkeep:7.1f} ms  {first}{'' if is_good else '  FAILED'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
