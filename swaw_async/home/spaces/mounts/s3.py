"""What S3 needs beyond s3fs: waiting as `Retry-After` asks, and explaining its errors."""

from typing import Any

from swaw_async.home.spaces.mounts.busy import BUSY_STATUSES, OnWait, seconds_to_wait
from swaw_async.home.spaces.mounts.faults import RemoteFault


def honour_retry_after(system: Any, on_wait: OnWait) -> None:
    """botocore repeats a busy request by its own rules, which pass over that header."""

    def delay(response: Any, attempts: int, **_: Any) -> float | None:
        if response is None:  # The connection failed.
            return None
        status, headers = response[0].status_code, response[0].headers
        if status not in BUSY_STATUSES or "retry-after" not in headers:
            return None
        seconds = seconds_to_wait(status, headers, attempts)
        on_wait(seconds)
        return seconds

    system.s3.meta.events.register_first("needs-retry.s3", delay)


def s3_fault(error: BaseException) -> RemoteFault | None:
    """The explanation of an error of botocore's that has nothing to do with credentials."""
    response = getattr(error, "response", None)
    if not isinstance(response, dict):
        return None
    details = response.get("Error", {})
    if details.get("Code") == "InvalidObjectState":
        storage = response.get("StorageClass") or details.get("StorageClass")
        cause = "the object is archived" + (f" in {storage}" if storage else "")
        step = "restore it with `aws s3api restore-object` and sync again once that has finished"
        return RemoteFault(cause, f"{step}, or mount a prefix without it")
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    if status in BUSY_STATUSES:
        return RemoteFault(f"the server is still busy (HTTP {status})", "sync again later")
    return None
