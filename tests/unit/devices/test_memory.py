import pytest

from upsi_devices.memory import free_memory

MEMINFO = {"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n"}


def v2(group, limit):
    folder = f"sys/fs/cgroup/{group}"
    return {
        f"{folder}/memory.max": f"{limit}\n",
        f"{folder}/memory.current": "3000\n",
        f"{folder}/memory.stat": "anon 2000\nactive_file 300\ninactive_file 700\n",
    }


V1_IN_A_CONTAINER = {
    "proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/hidden\n0::/\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "6000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
    "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 500\n",
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8000 * 1024),
        ({"proc/self/cgroup": "0::/a\n", **v2("a", "max")}, 8000 * 1024),
        ({"proc/self/cgroup": "0::/a\n", **v2("a", 5000)}, 3000),
        ({"proc/self/cgroup": "0::/a/b\n", **v2("a/b", 9000), **v2("a", 4000)}, 2000),
        (V1_IN_A_CONTAINER, 3500),
    ],
)
def test_the_tightest_limit_counts_and_page_cache_is_free(files, expected):
    def read(path):
        return (MEMINFO | files).get(path.lstrip("/"), "")

    assert free_memory(read) == expected
    assert free_memory(read, cap=2500) == min(expected, 2500)
