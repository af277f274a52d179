"""Two hints to glibc's allocator. Elsewhere they do nothing."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """Stop it returning each large tensor to the system, only to fault it in a step later."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 2**30)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def return_freed_memory() -> None:
    """Loading a model leaves several times its size in gaps that would otherwise stay resident."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
