"""Checks a service's declaration, and finds the node that tells whether it is ready."""

import urllib.parse

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.references import Reference, follow, references_of
from swaw_async.protocol.errors import quoted
from swaw_async.protocol.settings import Ready

_NOT_FOR_A_PROBE = ("ready", "inputs", "cleanup", "interactive", "confirm", "validates-with")


def probe_of(maps: SkillMaps, service: Node) -> Node | None:
    """The node that `ready.node` names. It is called alone, so it may need only the service."""
    ready = service.flow.contract.ready
    if ready is None or ready.node is None:
        return None
    reference = Reference(service, "ready", ready.node)
    probe = follow(maps, reference)
    if probe is None:
        return None
    needs = (one for one in references_of(probe) if one.key == "requires")
    unmet = [str(one) for one in needs if one.target_id != service.id]
    unmet += [key for key in _NOT_FOR_A_PROBE if key in probe.flow.keys]
    if not probe.callable:
        message = f"names {probe.id}, which is a category; name a callable"
        maps.problems.append(reference.problem("not-callable", message, probe.id))
    elif unmet:
        cause = f"names {probe.id}, which has {unmet[0]}, but is only ever called alone"
        message = f"{cause}; move that to the service, or name another node"
        maps.problems.append(reference.problem("invalid-service", message, probe.id))
    else:
        return probe
    return None


def check_service(maps: SkillMaps, node: Node, *, has_values: bool) -> None:
    """`has_values` says that every parameter has been put in its place."""
    contract = node.flow.contract
    assert contract.ready is not None
    for key in ("outputs", "status"):
        if getattr(contract, key):
            message = f"a service has no result, and so no {key}; move that to a node of its own"
            maps.problems.append(node.problem("invalid-service", message, key))
    if has_values and (fault := _address_fault(contract.ready)):
        maps.problems.append(node.problem("invalid-service", fault, "ready"))


def _address_fault(ready: Ready) -> str | None:
    if isinstance(ready.port, str) and not _is_port(ready.port):
        step = "give a number from 1 to 65535, or name a parameter that has one"
        return f"ready.port is {quoted(ready.port)}; {step}"
    if ready.http is not None and not _is_url(ready.http):
        step = "write http://HOST:PORT/PATH, in which $name must be a parameter"
        return f"ready.http is {quoted(ready.http)}; {step}"
    return None


def _is_port(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 5 and 1 <= int(text) <= 65535


def _is_url(text: str) -> bool:
    try:
        url = urllib.parse.urlsplit(text)
        host = (url.hostname or "").encode("idna")
        is_address = host and url.port != 0 and not set(url.netloc) & set("@$ ")
        return url.scheme in ("http", "https") and bool(is_address) and text.isprintable()
    except ValueError:
        return False
