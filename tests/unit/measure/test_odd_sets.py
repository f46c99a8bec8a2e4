"""Every protocol, filter and lookup on the sets that a user may bring by accident."""

import pytest

from support.harness import catalogue_with, series_of
from upsi_bench.base.errors import UsageError
from upsi_bench.inputs import own_sets
from upsi_bench.model.case import Case

SETS = {
    "both empty": ("", ""),
    "empty server": ("", "ab"),
    "empty client": ("ab", ""),
    "larger client": ("c", "abcde"),
    "equal": ("abc", "cba"),
    "disjoint": ("abc", "de"),
}


def choices(catalogue):
    yield from ({"protocol": name} for name, part in catalogue.on_axis("oprf").items() if not part.external)
    for axis in ("filter", "lookup"):  # `upload` is what naive-hash takes by itself.
        others = [name for name, part in catalogue.on_axis(axis).items() if not part.default and name != "upload"]
        yield from ({"protocol": "oprf-ristretto255", axis: name} for name in others)


@pytest.mark.parametrize("sets", SETS)
def test_odd_sets_give_the_right_answer(testbed, tmp_path, sets):
    for name, items in zip(("server", "client"), SETS[sets], strict=True):
        (tmp_path / name).write_text("\n".join(items))
    server, client = SETS[sets]
    with own_sets.open_own_sets(tmp_path / "server", tmp_path / "client") as own:
        for choice in choices(catalogue_with()):
            case = Case(**choice, server_size=len(server), client_size=len(client), own_sets=True)
            series = series_of(testbed, case, sets=own)
            assert series.record.verified, (choice, series.record.note)
            assert {client[position] for position in series.matches} == set(server) & set(client), choice


def test_too_large_a_client_set_is_refused_before_its_end_is_read(tmp_path, monkeypatch):
    def endless(_):
        for n in range(100):
            yield [str(n), "again"]
        pytest.fail("it read on")

    monkeypatch.setattr(own_sets, "MAX_CLIENT_ITEMS", 10)
    with pytest.raises(UsageError, match="more than 10 items"), own_sets.open_own_sets(tmp_path, tmp_path, endless):
        pass
