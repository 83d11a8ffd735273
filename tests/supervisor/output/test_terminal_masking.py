"""Masking of what programs write to a terminal."""

import pytest

from swaw_async.supervisor.output.masking import Masker

SECRET = b"hunter2-value"


def test_colours_inside_a_secret_do_not_hide_it():
    shown = Masker((SECRET,)).feed(b"key=hun\x1b[31m\x1b[Kter\x1b[m2-value.")
    assert shown == b"key=***\x1b[31m\x1b[K\x1b[m."


def test_a_prompt_that_ends_like_the_start_of_a_secret_shows_whole():
    assert Masker((SECRET,), is_interactive=True).feed(b"Enter path") == b"Enter path"


@pytest.mark.parametrize("size", range(1, 20))
def test_interactive_output_loses_nothing_and_shows_at_most_two_bytes_of_a_secret(size):
    text = b"hhunt " + SECRET + b" hunte"
    masker = Masker((SECRET,), is_interactive=True)
    pieces = [masker.feed(text[at : at + size]) for at in range(0, len(text), size)]
    shown = b"".join(pieces) + masker.finish()
    assert shown in [b"hhunt " + SECRET[:count] + b"*** hunte" for count in range(3)]
