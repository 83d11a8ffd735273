"""An incremental tool that has nothing to do reads nothing, and so hides what it needs."""

import contextlib
import os

from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.wording import some_of
from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.undeclared import is_cached
from swaw_async.system.files import walk


def _has_written(evidence: Evidence, number: int) -> bool:
    if any(evidence.log.of_node(number, kind.LEFT | kind.MADE_DIRECTORY)):
        return True
    # `audit-ignore` may have kept its outputs out of the log.
    for output in evidence.outputs_of(number):
        with contextlib.suppress(OSError):
            inside = walk(output.path) if os.path.isdir(output.path) else ()
            statuses = (os.lstat(output.path), *(status for _, status in inside))
            if max(one.st_mtime for one in statuses) >= evidence.spans[number].began:
                return True
    return False


def idle_notices(evidence: Evidence) -> list[str]:
    idle = [
        template_id(node.id)
        for number, node in enumerate(evidence.traced)
        if node.id in evidence.succeeded
        and is_cached(node)
        and node.contract.outputs
        and not _has_written(evidence, number)
    ]
    if not idle:
        return []
    cause = f"{some_of(list(dict.fromkeys(idle)))} wrote nothing, so the audit saw little"
    return [f"{cause}; remove the outputs, and audit again"]
