"""When a file that keeps changing gets a late round."""

from swaw_async.supervisor.watching.write_history import WriteHistory


def changed_in_rounds(numbers, lag=0):
    history = WriteHistory(prompt_rounds=2, late_rounds=1)
    for number in numbers:
        history.add_write(3.0**number, number, lag)
        history.count(number)
    return history


def test_only_a_change_with_each_round_in_a_row_is_put_down_to_the_rounds():
    assert not changed_in_rounds([1, 2]).is_looping
    assert changed_in_rounds([1, 2, 3]).is_looping
    assert not changed_in_rounds([1, 2, 3]).was_caused_by_a_round
    assert changed_in_rounds([1, 2, 3, 4]).was_caused_by_a_round
    assert not changed_in_rounds([1, 2, 3, 5, 6]).was_caused_by_a_round


def test_the_same_lag_after_each_round_is_put_down_to_them():
    assert changed_in_rounds([1, 2, 3, 4, 5], lag=3).was_caused_by_a_round


def test_a_series_is_over_once_its_late_round_has_brought_no_change():
    history = changed_in_rounds([1, 2, 3])
    history.add_write(30, 3, 2)
    assert not history.came_by_itself
    history.note_late_round()
    history.add_write(40, 4, 2)
    assert history.came_by_itself


def test_a_change_between_rounds_is_never_put_down_to_them():
    history = changed_in_rounds([1, 2, 3, 4])
    history.add_write(1000, 4, 900)
    assert not history.was_caused_by_a_round
    assert not history.is_quiet(1001) and history.is_quiet(1002)


def test_the_wait_doubles_to_a_limit_and_begins_anew_after_a_long_rest():
    history, waits = WriteHistory(2, 1), []
    for now in (0, 10, 40, 50, 80, 90, 500):
        history.add_write(now, 1, now + 5)
        waits.append(next(one for one in range(100) if history.is_quiet(now + one)))
        history.note_late_round()
    assert waits == [2, 4, 8, 16, 32, 32, 2]


def test_a_steady_writer_is_quiet_only_when_it_has_missed_its_turn():
    history = WriteHistory(2, 1)
    for now in (0, 10, 20):
        history.add_write(now, 1, now + 5)
    assert not history.is_quiet(31) and history.is_quiet(35)
