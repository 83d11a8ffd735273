"""The names of `spaces/sync.py` that the command line imports from here."""

from swaw_async.home.spaces.sync import SyncProgress, SyncResult, sync_mount

__all__ = ["SyncProgress", "SyncResult", "sync_mount"]
