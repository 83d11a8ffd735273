"""One project: audited as it is, without one entry, and with the lines that this gives."""

import contextlib
import copy
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.audit_model.projects import random_model
from tests.support import Project
from tests.support.auditing import audit, follow, lines_of

KEYS = {"edge": "requires", "source": "sources", "output": "outputs"}
_CODES = {"edge": "missing-edge", "source": "undeclared-source", "output": "undeclared-output"}


class Outcome(NamedTuple):
    """Each fault is empty, or says what went wrong."""

    seed: int
    removed: str
    false_finding: str
    missed: str


def run_trial(seed):
    chance = random.Random(seed)
    correct = random_model(chance)
    broken, removed = copy.deepcopy(correct), list(KEYS)[seed % len(KEYS)]
    fit = (one for one in broken.nodes if (one.requires if removed == "edge" else one.is_cached))
    node = chance.choice(list(fit))
    entries = getattr(node, KEYS[removed])
    entry = chance.choice(list(entries))
    if removed == "edge":
        entries.remove(entry)
        wanted = {broken.reference(entry)}
    else:
        files = entries.pop(entry)
        wanted = set(files) if removed == "source" else {entry}

    def audit_of(project):
        order = ("--shuffle", chance.randrange(1000), f"-j{chance.randint(1, 3)}")
        findings = audit(project, "core/all/.tree", *order)
        assert project.record()["counts"]["succeeded"] == len(correct.nodes), seed
        return findings

    with _project(correct, correct) as project:
        noise = audit_of(project) + audit_of(project)  # From nothing, and over its old outputs.
    with _project(correct, broken) as project:
        findings = audit_of(project)
        asked = _asked_for(findings, f"core/all/{node.name}", removed)
        missed = "" if asked >= wanted else str(findings)
        if removed != "edge" and len(findings) > 1:
            missed = f"more was found: {findings}"
        follow(findings)
        if left := audit_of(project):
            missed = f"after {findings} there is still {left}"
    return Outcome(seed, removed, str(noise or ""), missed and f"without {entry!r}: {missed}")


def _asked_for(findings, node_id, removed):
    """The entries that the node's finding of the expected code gives for the expected key."""
    for finding in findings:
        is_expected = (finding["code"], finding["ids"][0]) == (_CODES[removed], node_id)
        if is_expected and finding["severity"] == "error":
            lines = lines_of(finding)
            entries = lines.get(KEYS[removed], lines)
            is_table = isinstance(entries, dict)
            return {one["collect"] for one in entries.values()} if is_table else set(entries)
    return set()


@contextlib.contextmanager
def _project(with_files, declared):
    with (
        tempfile.TemporaryDirectory() as directory,
        contextlib.closing(Project(Path(directory, "project"))) as project,
    ):
        with_files.write(project)
        declared.declare(project)
        yield project
