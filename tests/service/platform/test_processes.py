import psutil
import pytest

from nearplane_service.platform.processes import usable_memory

UNLIMITED = 9223372036854771712


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": 5000}, 5000),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/slice/unit", {"slice/memory.max": 4000, "slice/unit/memory.max": 6000, "other/memory.max": 1}, 4000),
        ("4:memory:/docker/unseen\n1:cpu:/\n0::/", {"memory/memory.limit_in_bytes": 3000}, 3000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, None),
        (None, {}, None),
    ],
)
def test_the_usable_memory_is_the_lowest_limit_of_the_control_groups_or_else_the_hosts(tmp_path, groups, files, limit):
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (files | {"proc/self/cgroup": groups}).items():
        if value is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
    assert usable_memory(tmp_path) == (limit or psutil.virtual_memory().total)
