"""Every protocol, filter and lookup on the sets that a user may bring by accident."""

import pytest

from upsi_bench.case import Case
from upsi_bench.errors import UsageError
from upsi_bench.runner import own_sets
from upsi_bench.runner.resolve import resolve
from upsi_bench.runner.single import run_case

SETS = {
    "both empty": ("", ""),
    "empty server": ("", "ab"),
    "empty client": ("ab", ""),
    "larger client": ("c", "abcde"),
    "equal": ("abc", "cba"),
    "disjoint": ("abc", "de"),
}


def choices(catalogue):
    yield from ({"protocol": name} for name, part in catalogue.parts("oprf").items() if not part.get("external"))
    for axis in ("filter", "lookup"):  # `upload` is what naive-hash takes by itself.
        others = [name for name, part in catalogue.parts(axis).items() if not part["default"] and name != "upload"]
        yield from ({"protocol": "oprf-ristretto255", axis: name} for name in others)


@pytest.mark.parametrize("sets", SETS)
def test_odd_sets_give_the_right_answer(testbed, tmp_path, sets):
    for name, items in zip(("server", "client"), SETS[sets], strict=True):
        (tmp_path / name).write_text("\n".join(items))
    server, client = SETS[sets]
    with own_sets.open_own_sets(tmp_path / "server", tmp_path / "client") as own:
        for choice in choices(testbed.catalogue):
            case = Case(**choice, server_size=len(server), client_size=len(client), own_sets=True)
            record, found = run_case(resolve(case, testbed.catalogue), testbed, 1, own)
            assert record.verified, (choice, record.note)
            assert {client[position] for position in found} == set(server) & set(client), choice


def test_too_large_a_client_set_is_refused_before_its_end_is_read(tmp_path, monkeypatch):
    def endless(_):
        for n in range(100):
            yield [str(n), "again"]
        pytest.fail("it read on")

    monkeypatch.setattr(own_sets, "MAX_CLIENT_ITEMS", 10)
    with pytest.raises(UsageError, match="more than 10 items"), own_sets.open_own_sets(tmp_path, tmp_path, endless):
        pass
