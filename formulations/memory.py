"""How much more memory this process may take: the machine's, a container's or a ``ulimit``'s."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of cgroups: the limit, the usage, and the file cache in it that the kernel can drop.
_VERSION_2 = ("memory.max", "memory.current", "inactive_file")
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


def free_memory() -> int:
    """The bytes left under the tightest limit."""
    return max(0, min([psutil.virtual_memory().available, *_left_by_ulimits(), *_left_by_cgroups()]))


def _left_by_ulimits() -> Iterator[int]:
    if sys.platform != "linux":  # elsewhere they are absent or not enforced
        return
    process = psutil.Process()
    used = process.memory_info()
    for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken


def _left_by_cgroups() -> Iterator[int]:
    """A group is also bound by those above it. In a container, only the topmost folder may exist."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit_file, usage_file, cache_entry = _VERSION_1 if controllers else _VERSION_2
        group = Path(name.lstrip("/"))
        for folder in (_CGROUPS / controllers / each for each in (group, *group.parents)):
            limit, usage = _text(folder / limit_file), _text(folder / usage_file)
            if limit.isdigit() and usage.isdigit():
                cache = re.search(rf"^{cache_entry} (\d+)", _text(folder / "memory.stat"), re.MULTILINE)
                yield int(limit) - int(usage) + (int(cache[1]) if cache else 0)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
