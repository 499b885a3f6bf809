"""What Fourgate needs of Windows and the standard library lacks. Import it only there."""

import ctypes
import msvcrt
import os
import sys
from ctypes import wintypes

assert sys.platform == "win32"  # so that mypy skips the rest elsewhere

_READ_DATA, _APPEND_DATA, _READ_ATTRIBUTES, _SYNCHRONIZE = 0x1, 0x4, 0x80, 0x100000
_SHARE_ALL, _OPEN_ALWAYS = 0x7, 4
_TERMINATE, _SET_QUOTA = 0x1, 0x100
_CTRL_BREAK_EVENT = 1
_EXCLUSIVE = 0x2

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
for _function in (_kernel.CreateFileW, _kernel.CreateJobObjectW, _kernel.OpenProcess):
    _function.restype = wintypes.HANDLE


class _Overlapped(ctypes.Structure):
    """Windows' OVERLAPPED, which tells a lock where in the file it is."""

    _fields_ = (
        ("internal", ctypes.c_size_t * 2),
        ("offset", wintypes.DWORD),
        ("offset_high", wintypes.DWORD),
        ("event", wintypes.HANDLE),
    )


def open_to_append(path: str) -> int:
    """A descriptor whose every write lands at the file's end. Raises OSError.

    With O_APPEND, Windows seeks and then writes, so two processes overwrite each other's lines.
    Not every file system appends in one step either, so it holds a lock until it is closed.
    """
    access = _READ_DATA | _APPEND_DATA | _READ_ATTRIBUTES | _SYNCHRONIZE
    handle = _kernel.CreateFileW(os.fspath(path), access, _SHARE_ALL, None, _OPEN_ALWAYS, 0, None)
    if handle == wintypes.HANDLE(-1).value:
        raise ctypes.WinError(ctypes.get_last_error())
    # A byte far beyond the end, so that no reader is kept out. A device needs no lock.
    far_away = _Overlapped(offset_high=0x7FFFFFFF)
    _kernel.LockFileEx(wintypes.HANDLE(handle), _EXCLUSIVE, 0, 1, 0, ctypes.byref(far_away))
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def interrupt_group(pid: int) -> None:
    """Where there is no console this does nothing, whereas os.kill would kill the process."""
    _kernel.GenerateConsoleCtrlEvent(_CTRL_BREAK_EVENT, pid)


class Job:
    """A process and all that it starts from now on, which can be killed even after it has ended."""

    def __init__(self, pid: int) -> None:
        self._handle = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        process = wintypes.HANDLE(_kernel.OpenProcess(_TERMINATE | _SET_QUOTA, False, pid))
        _kernel.AssignProcessToJobObject(self._handle, process)
        _kernel.CloseHandle(process)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)
        _kernel.CloseHandle(self._handle)
        self._handle = wintypes.HANDLE()
