import json
import os

import pytest

from upsi_bench.base.errors import RunError
from upsi_bench.model.record_files import load_records
from upsi_bench.parties.micro import read_micro_run

RUN = {
    "cpu_time": 5,
    "real_time": 5.5,
    "time_unit": "ns",
    "iterations": 9,
    "items_per_second": 1.0,
    "bytes_per_second": 16.0,
}
GROUPS = {"aes", "hash", "transpose", "ot", "garble", "evaluate", "lowmc", "group", "filter", "dpf", "checklist", "prf"}


def output(**changes):
    return json.dumps({"benchmarks": [RUN | changes]})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (output()[:-9], "malformed"),
        (output(real_time=float("nan")), "real_time"),
        (output(items_per_second=0), "items_per_second"),
        (output(time_unit="ms"), "time_unit"),
        ('{"benchmarks": []}', "malformed"),
        (output(error_occurred=True, error_message="its result is wrong"), "its result is wrong"),
    ],
)
def test_a_bad_run_is_named_and_not_counted(text, named):
    assert read_micro_run(output()).real_time == 5.5
    with pytest.raises(RunError, match=named):
        read_micro_run(text)


@pytest.mark.skipif(not os.environ.get("UPSI_TEST_MICRO"), reason="it builds upsi-micro: run make test-micro")
@pytest.mark.parametrize("client", ["local", "qemu"])
def test_every_primitive_gives_a_verified_record(upsi, tmp_path, client):
    upsi("micro", "--client", client, "--repeat", 1, "--out", "out")
    records = load_records(tmp_path / "out")
    assert {record.protocol.removeprefix("micro:").partition("/")[0] for record in records} == GROUPS
    for record in records:
        assert record.verified
        assert record.facts["items_per_second"][0] > 0 < record.facts["bytes_per_second"][0]
        assert ("emulated" in record.flags) == (client == "qemu")
    assert len(upsi.json("compare", "out", "out", code=3)["cases"]) == len(records)
