"""Signals at the moments when the thin client is least ready for them."""

import sys

import pytest

from tests.host.hosted import posix_only
from tests.support import wait_until

pytestmark = posix_only

_AROUND_A_METHOD = """
from swaw_async.client.relay import Relay
def once(*arguments, method=Relay.{method}):
    Relay.{method} = method
    if {when!r} == "before":
        signal.raise_signal(signal.SIGTERM)
    result = method(*arguments)
    if {when!r} == "after":
        signal.raise_signal(signal.SIGTERM)
    return result
Relay.{method} = once
"""
_DURING_AN_IMPORT = """
def hook(event, arguments):
    if event == "import" and arguments[0] == "swaw_async.client.calling":
        signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(hook)
"""


def call_after(project, preparation, *words):
    """The real client, in a process that has run `preparation` first."""
    code = f"import signal, sys\n{preparation}\nfrom swaw_async.client import entry\n"
    code += f"sys.argv[1:] = {words!r}; sys.exit(entry.main())"
    return project.swaw(prefix=[sys.executable, "-c", code])


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_signal_beside_the_request_ends_the_call_in_order(warm, when):
    warm.sh("core/signals/waits", "exec sleep 300")
    preparation = _AROUND_A_METHOD.format(method="_send", when=when)
    result = call_after(warm, preparation, "core/signals/waits")
    assert result.code == 143 and "must follow the offer" not in result.err
    wait_until(lambda: warm.status()["calls"] == 0)


def test_a_signal_too_late_to_stop_a_detached_run_does_not_claim_to(warm):
    warm.gate("core/signals/gated")
    preparation = _AROUND_A_METHOD.format(method="_copy", when="after")
    result = call_after(warm, preparation, "--detach", "core/signals/gated")
    warm.open_gate()
    assert wait_until(lambda: warm.record()["result"]["completedAtUnixMs"])
    assert (result.code, warm.record()["result"]["exitCode"]) == (0, 0)


def test_ctrl_c_during_the_first_import_is_quiet(project):
    result = call_after(project, _DURING_AN_IMPORT, "core/helloworld")
    assert (result.code, result.err, project.run_ids()) == (130, "", [])
