"""The archive of each release holds what the other tests rely on."""

import hashlib
import json

_DIRECTORY = "swaw.async.directory/v1"


def _directory_hash(directory):
    """As `swaw.async.directory/v1` defines it, for a directory that holds nothing deeper."""
    digest = hashlib.sha256(_DIRECTORY.encode() + b"\0")
    for path in sorted(directory.iterdir()):
        entry = "d"
        if path.is_file():
            entry = "x" if path.stat().st_mode & 0o100 else "f"
            entry += hashlib.sha256(path.read_bytes()).hexdigest()
        digest.update(f"{path.name}\0{entry}\0".encode())
    return digest.hexdigest()


def _journals(stored):
    for journal in stored.home.glob("*/runs/*/events.jsonl"):
        yield [json.loads(line) for line in journal.read_bytes().splitlines()]


def test_every_released_format_has_a_sample(release, stored):
    hashes = {
        output["sha256"]
        for events in _journals(stored)
        for event in events
        for output in event.get("outputs", {}).values()
    }

    def is_sample(path, name):
        if name == _DIRECTORY:
            return _directory_hash(path) in hashes
        return name.encode() in path.read_bytes()

    missing = [
        name
        for name, pattern in release.read("formats.toml").items()
        if not any(is_sample(path, name) for path in stored.root.parent.glob(pattern))
    ]
    assert missing == []


def test_runs_of_both_kinds_are_stored_both_ended_and_unsettled(stored):
    records = map(stored.record, stored.run_ids())
    found = {(one["target"]["method"] == "node", one["result"]["state"]) for one in records}
    assert found >= {
        (is_node, state) for is_node in (True, False) for state in ("completed", "running")
    }


def test_the_journals_hold_every_kind_of_event_and_every_local_reason(stored):
    events = [event for journal in _journals(stored) for event in journal]
    assert {event["event"] for event in events} >= {
        *("run-started", "node-started", "reuse-declined", "node-retrying", "node-ended"),
        *("notice", "run-stopping", "run-ended"),
    }
    assert {event.get("reason") for event in events} >= {
        *("resumed", "cached", "up-to-date", "exit", "signal", "timeout", "spawn", "changed"),
        *("missing-output", "cancelled", "requested", "condition", "unneeded", "fail-fast"),
    }
