"""A Run's logs and its nodes' files. These functions read files, so use `off_loop`."""

from swaw_async.home.runs.node_files import FileEntry as FileEntry
from swaw_async.home.runs.node_files import entry_at as entry_at
from swaw_async.home.runs.node_files import real_path_of as real_path_of
from swaw_async.home.runs.stored_log import LogKind as LogKind
from swaw_async.home.runs.stored_log import StoredLog as StoredLog
from swaw_async.home.runs.stored_log import open_log as open_log
