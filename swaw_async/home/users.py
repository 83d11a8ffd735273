"""Checks that a Harness user may call. `programs/admin.py` is what creates one."""

import os
import re
from typing import Literal

from pydantic import Field

from swaw_async.home.reading import is_plain_directory, link_problem, read_bounded
from swaw_async.protocol.documents import Document, parse_json
from swaw_async.protocol.errors import Refusal, did_you_mean, quoted, refuse
from swaw_async.system.files import hash_file, is_link, is_real_file

_RECORD_FILE = "user.json"
_RECORD_LIMIT = 16 * 1024
is_user_id = re.compile(
    r"(?!(?:con|prn|aux|nul|com[1-9]|lpt[1-9])\Z)(?=.{1,16}\Z)[a-z](?:-?[a-z0-9])*"
).fullmatch


class _LauncherRecord(Document):
    length: int
    sha256: str


class _UserRecord(Document):
    format: Literal["swaw.harness.user/v1"] = Field(alias="schema")
    user: str = Field(alias="userId")
    lifecycle: Literal["creating", "active"]
    launcher: _LauncherRecord = Field(alias="userCli")


def check_user(root: str, user: str) -> None:
    """Refuses all but an active user whose record and launcher agree."""
    create = f"`swaw core/admin/user/create {user}`"
    if not is_user_id(user) or not is_plain_directory(os.path.join(root, user)):
        known = [one for one in os.listdir(root) if is_user_id(one)]
        known = sorted(one for one in known if os.path.isdir(os.path.join(root, one)))
        step = f"{create} creates one" if is_user_id(user) else f"use one of {', '.join(known)}"
        step = did_you_mean(user, known, step)
        raise refuse("unknown-user", f"there is no user {quoted(user)}; {step}")
    path = os.path.join(root, user, _RECORD_FILE)
    if not os.path.lexists(path):
        message = f"{user} has no {_RECORD_FILE}, as in a fresh clone"
        raise refuse("inactive-user", f"{message}; {create} adds it and keeps the user's maps")
    repair = f"delete the file and run {create}, which keeps the user's maps and data"
    if is_link(os.lstat(path)):
        raise Refusal(link_problem(path))
    try:
        record = parse_json(read_bounded(path, _RECORD_LIMIT), _UserRecord)
    except Refusal as refusal:
        cause = refusal.problems[0].message.partition(";")[0]
        raise refuse("invalid-user", f"{cause}; {repair}", file=path) from None
    if record.user != user:
        message = f"this is the record of {quoted(record.user)}, not of {user}; {repair}"
        raise refuse("invalid-user", message, file=path)
    if record.lifecycle != "active":
        raise refuse("inactive-user", f"the creation of {user} is not finished; run {create}")
    launchers = [os.path.join(root, user + suffix) for suffix in (".sh", ".exe")]
    present = [one for one in launchers if os.path.lexists(one)]
    if not present:
        raise refuse("invalid-user", f"the launcher of {user} is missing; {create} restores it")
    if not any(_is_launcher(one, record.launcher) for one in present):
        message = f"this is not the launcher that {_RECORD_FILE} records; {repair}"
        raise refuse("invalid-user", message, file=present[0])


def _is_launcher(path: str, recorded: _LauncherRecord) -> bool:
    status = os.lstat(path)
    has_its_length = is_real_file(status) and status.st_size == recorded.length
    return has_its_length and hash_file(path)[1] == recorded.sha256
