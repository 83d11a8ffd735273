"""Who owns a pipe or a directory on Windows. The client may not import pywin32."""

import ctypes
import sys

assert sys.platform == "win32"

_advapi = ctypes.WinDLL("advapi32")
_kernel = ctypes.WinDLL("kernel32")

_OWNER_INFORMATION = 1
_FILE_OBJECT, _KERNEL_OBJECT = 1, 6
_TOKEN_USER, _TOKEN_OWNER = 1, 4
_OWN_TOKEN = ctypes.c_void_p(-4)
# S-1-5-18 and S-1-5-32-544. They can change any file, whoever owns it.
_SYSTEM = bytes.fromhex("010100000000000512000000")
_ADMINISTRATORS = bytes.fromhex("01020000000000052000000020020000")


def is_our_object(handle: int) -> bool:
    """Whether it has the owner that we would have given it, which elevation changes too."""
    owner = _owner("GetSecurityInfo", ctypes.c_void_p(handle), _KERNEL_OBJECT)
    return owner is not None and owner == _own_sid(_TOKEN_OWNER)


def has_foreign_owner(path: str) -> bool:
    """Whether another account owns the path. No owner at all, as on FAT, counts as another."""
    owner = _owner("GetNamedSecurityInfoW", ctypes.c_wchar_p(path), _FILE_OBJECT)
    return owner is None or owner not in (_own_sid(_TOKEN_USER), _ADMINISTRATORS, _SYSTEM)


def _owner(function: str, subject: object, kind: int) -> bytes | None:
    sid, descriptor = ctypes.c_void_p(), ctypes.c_void_p()
    places = (ctypes.byref(sid), None, None, None, ctypes.byref(descriptor))
    if _advapi[function](subject, kind, _OWNER_INFORMATION, *places):
        return None
    try:
        return _sid_bytes(sid)
    finally:
        _kernel.LocalFree(descriptor)


def _own_sid(kind: int) -> bytes | None:
    answer = ctypes.create_string_buffer(256)
    length = ctypes.c_ulong()
    if not _advapi.GetTokenInformation(_OWN_TOKEN, kind, answer, 256, ctypes.byref(length)):
        return None
    return _sid_bytes(ctypes.c_void_p.from_buffer(answer))


def _sid_bytes(sid: ctypes.c_void_p) -> bytes | None:
    return ctypes.string_at(sid, _advapi.GetLengthSid(sid)) if sid else None
