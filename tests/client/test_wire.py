"""The codec, with no sockets."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swaw_async.client import wire
from swaw_async.client.calling import is_for_host
from swaw_async.client.offer import Offer
from swaw_async.client.options import CommandLine
from swaw_async.host.decoding import Decoder, decode_offer, decode_request
from tests.support import table_client as table

WORDS = ["core/a", "", "好", "😀", "\ud800", "a\udc80b", "\ufeff"]


def decode(chunks):
    decoder, frames = Decoder(), []
    for chunk in chunks:
        decoder.feed(chunk)
        frames += iter(decoder.take, None)
    decoder.end()
    return frames


def bytewise(raw):
    return [raw[at : at + 1] for at in range(len(raw))]


def test_the_bytes_are_those_of_the_table():
    assert wire.frame(wire.RESULT, wire.u32(258)) == b"SWAH\3\0\4\0\4\0\0\0\2\1\0\0"
    payload = table.request_payload("admin", "/h/admin", WORDS)
    assert wire.encode_request("admin", "/h/admin", WORDS) == payload
    assert decode_request(payload) == ("admin", "/h/admin", WORDS)


@given(st.lists(st.tuples(st.integers(0, 65535), st.binary(max_size=40)), max_size=5))
def test_frames_survive_whole_and_byte_by_byte(frames):
    raw = b"".join(wire.frame(*one) for one in frames)
    assert decode([raw]) == decode(bytewise(raw)) == frames


def test_each_limit_is_reached_and_not_passed():
    assert decode([table.frame(2, bytes(262_144))]) == [(2, bytes(262_144))]
    for words in (["x"] * 64, ["x" * 32_768], ["😀" * 16_384]):
        assert decode_request(table.request_payload("u", "h", words))[2] == words
    with pytest.raises(wire.WireError, match="256 KiB"):
        decode([table.frame(2, length=262_145)])
    for words in ([], ["x"] * 65, ["x" * 32_769], ["😀" * 16_385]):
        with pytest.raises(wire.WireError):
            decode_request(table.request_payload("u", "h", words))
        with pytest.raises(wire.WireError):
            wire.encode_request("u", "h", words)


def test_a_request_is_refused_when_cut_anywhere_or_extended():
    payload = table.request_payload("admin", "/h", WORDS)
    for broken in (*(payload[:cut] for cut in range(len(payload))), payload + b"\0"):
        with pytest.raises(wire.WireError):
            decode_request(broken)


def mutated(chance, raw):
    raw = bytearray(raw)
    for _ in range(chance.randint(1, 3)):
        at, size = chance.randrange(len(raw) + 1), chance.randint(1, 4)
        raw[at : at + chance.choice((0, size, size))] = chance.choice(
            (chance.randbytes(size), bytes(size), b"\xff" * size, b"")
        )
    return bytes(raw)


def test_fuzzed_frames_decode_exactly_or_raise_wire_error():
    chance, outcomes = random.Random(3), {"request": 0, "error": 0}
    sound = table.frame(1, table.request_payload("admin", "/h/admin", WORDS))

    def outcome(chunks):
        try:
            return decode(chunks)
        except wire.WireError:
            return None

    for _ in range(5000):
        raw = mutated(chance, sound)
        cut = chance.randrange(len(raw))
        frames = outcome([raw])
        assert frames == outcome([raw[:cut], raw[cut:]])
        assert frames is None or b"".join(table.frame(*one) for one in frames) == raw
        payload = mutated(chance, sound[12:])
        try:
            assert table.request_payload(*decode_request(payload)) == payload
            outcomes["request"] += 1
        except wire.WireError:
            outcomes["error"] += 1
    assert min(outcomes.values()) > 100


def test_an_offer_spans_frames_and_survives_fuzzing():
    def offer(words):
        return Offer("i", "s", "/d", 0o27, (True, False, 90, 30), words, {"A": "b=c", "E": ""})

    large = offer(["", "x" * 600_000, "\udcff"])
    frames = decode([large.frames()])
    assert [kind for kind, _ in frames] == [wire.OFFER_PART, wire.OFFER_PART, wire.OFFER]
    assert vars(decode_offer(b"".join(payload for _, payload in frames))) == vars(large)
    chance, refused = random.Random(4), 0
    for _ in range(2000):
        try:
            decode_offer(mutated(chance, offer(["a", "b"]).frames()[12:]))
        except wire.WireError:
            refused += 1
    assert 100 < refused < 1900


def test_which_calls_go_to_the_host():
    hosted = ["core/a", "core/a --help --dask x", "core/a/.tree -- --dask x", "-j 2 core/a/.tree"]
    hosted += ["core/.help", "runs list", "check", "find x", "complete --help", "skill show a/b"]
    hosted += ["", "test", "run a b=c -- --help"]
    local = ["--help", "--version", "help", "init", "host stop", "ui", "mcp", "unpack x"]
    local += ["space", "atoms", "completion", "simulate a/b", "skill add a/b", "skill expand"]
    local += ["module list", "pack", "core/a/.tree --dask x", "--dask=x core/a", "--no-host a/b"]
    local += ["test --help", "test --dask local", "schema"]
    local += ["core/a/.tree --help", "runs resume last --dask local", "--home"]
    assert [one for one in hosted + local if is_for_host(CommandLine(one.split()))] == hosted
