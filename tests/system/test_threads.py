"""Blocking work on several threads."""

import threading

import pytest

from swaw_async.system.threads import map_on_threads


@pytest.mark.parametrize("count", [0, 1, 100])
def test_results_keep_the_order_of_the_items(count):
    assert map_on_threads(str, range(count), 8) == [str(number) for number in range(count)]


def test_an_error_waits_for_no_other_item_and_ends_the_rest():
    may_end = threading.Event()
    begun = {}

    def work(number):
        begun[number] = threading.current_thread()
        if number == 1:
            raise IndexError
        assert may_end.wait(60)

    with pytest.raises(IndexError):
        map_on_threads(work, range(10), 2)
    may_end.set()
    for thread in list(begun.values()):
        thread.join()
    assert max(begun) == 1
