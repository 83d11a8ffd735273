from tally import commonest


def test_case_is_ignored():
    assert commonest("Go go GO stop") == [("go", 3), ("stop", 1)]


def test_the_limit_holds():
    assert commonest("a a b c", limit=1) == [("a", 2)]
