"""What is recorded of a mount, in `spaces/.mounts/<name>.json`."""

import json
import os
from contextlib import AbstractContextManager
from typing import Annotated, Literal

from pydantic import Field

from swaw_async.home.layout import Layout
from swaw_async.home.reading import read_bounded
from swaw_async.home.spaces.mounts.urls import without_secrets
from swaw_async.protocol.documents import Document, parse_json
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.system.files import write_atomically

_LIMIT = 1024 * 1024
REVISION = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{4}"
Revision = Annotated[str, Field(pattern=f"^{REVISION}$")]


class Mount(Document):
    """A local directory read in place, or a URL with the revision of its copy.

    A relative `source` starts at the project directory. `retired` says when each earlier
    revision stopped being the current one.
    """

    format: Literal["swaw.async.mount/v1"] = Field(default="swaw.async.mount/v1", alias="schema")
    kind: Literal["local", "remote"]
    source: Annotated[str, Field(pattern=r"^[^\x00]+$")]
    revision: Revision | None = None
    synced_at_ms: int = Field(default=0, alias="syncedAtUnixMs")
    retired: dict[Revision, int] = Field(default_factory=dict)


def mount_file(layout: Layout, name: str) -> str:
    """The record's path. It lies outside the space, so that no file there can pass for it."""
    return layout.path("spaces", ".mounts", f"{name}.json")


def read_mount(layout: Layout, name: str) -> Mount | None:
    path = mount_file(layout, name)
    try:
        return parse_json(read_bounded(path, _LIMIT), Mount)
    except FileNotFoundError:
        return None
    except Refusal as refusal:
        cause = refusal.problems[0].message.partition(";")[0]
        step = f"run `swaw space remove {name}` and mount it again"
        raise refuse("invalid-mount", f"{without_secrets(cause)}; {step}", file=path) from None


def lock_space(layout: Layout, name: str) -> AbstractContextManager[None]:
    """The lock for creating, syncing or removing a space. Readers need none."""
    return layout.lock(f"space.{layout.user}.{name}")


def write_mount(layout: Layout, name: str, mount: Mount) -> None:
    path = mount_file(layout, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    fields = {"format", "kind", "source"} if mount.kind == "local" else None
    document = mount.model_dump(by_alias=True, include=fields)
    write_atomically(path, json.dumps(document, indent=2).encode() + b"\n")
