import json
import re
import socket
import stat

import pytest

SMALL = ("--server-size", 1000, "--client-size", 10)

# Bytes to the client and to the server at 1,024 contacts, measured on the code of kales19 (mobile_psi_cpp, 6458cab).
AUTHORS_BYTES = {
    "gc-aes": {"base": (167_819_304, 2_126_092), "online": (2_097_152, 16_384)},
    "gc-lowmc": {"base": (20_473_896, 2_126_092), "online": (2_097_152, 16_384)},
    "ecc-nr": {"base": (8_208, 2_126_012), "online": (4_228_096, 16_384)},
}
AUTHORS_FILTER_BYTES = 4_391_560


def allowance(size):
    return size + max(0.02 * size, 4096)


@pytest.mark.parametrize("protocol", AUTHORS_BYTES)
def test_bytes_are_no_more_than_in_the_authors_code(upsi, protocol):
    record = upsi.json("run", protocol, "--padded")
    assert (record["server_size"], record["client_size"], record["verified"]) == (2**20, 1024, True)
    for name, (to_client, to_server) in AUTHORS_BYTES[protocol].items():
        assert 0 < record["phases"][name]["to_client"][0] <= allowance(to_client)
        assert 0 < record["phases"][name]["to_server"][0] <= allowance(to_server)
    assert record["phases"]["setup"]["to_client"][0] <= allowance(AUTHORS_FILTER_BYTES)
    assert record["flags"] == ["padded"]
    assert "server_setup" not in record["phases"]


def test_a_record_holds_every_sample_and_its_evidence(upsi, tmp_path):
    options = ("--set", "filter.tag_bits=40", "--set", "buckets=2^10", "--threads", "2/1", "--link", "100/50/10")
    record = upsi.json("run", "gc-lowmc", *SMALL, *options, "--repeat", 2, "--out", "out")
    assert record == json.loads((tmp_path / "out/records" / f"{record['id']}.json").read_text())
    assert (record["schema"], record["status"], record["shaper"]) == (1, "measured", "stream")
    assert (record["filter"], record["lookup"], record["ot"]) == ("cuckoo", "download", "kos")
    assert (record["matches"], record["false_positives"]) == ([5, 5], [0, 0])
    assert (record["parameters"]["filter.tag_bits"], record["parameters"]["filter.buckets"]) == (40, 1024)
    assert (record["server"]["threads"], record["client"]["threads"]) == (2, 1)
    assert record["link"]["probed"]["rtt_ms"] >= record["link"]["asked"]["rtt_ms"] == 10

    phases = record["phases"]
    assert list(phases) == ["server_setup", "base", "setup", "online"]
    assert phases["online"]["link_to_client"] == phases["online"]["to_client"]
    assert (phases["base"]["fresh_connection"], phases["online"]["fresh_connection"]) == ([True] * 2, [False] * 2)
    assert record["clock_uncertainty"]["seconds"] == [0, 0]
    assert min(phases["online"]["seconds"]) >= 0.01
    assert record["total"]["seconds"][1] == pytest.approx(sum(phases[name]["seconds"][1] for name in list(phases)[1:]))
    assert str(tmp_path) not in json.dumps(record)
    assert f'"{socket.gethostname()}"' not in json.dumps(record)


def test_a_second_run_into_a_folder_keeps_the_first(upsi, tmp_path):
    first, second = (upsi.json("run", "gc-aes", *SMALL, "--out", "out") for _ in range(2))
    name = f"records/{first['id']}.json"
    assert json.loads((tmp_path / "out/earlier/1" / name).read_text()) == first
    assert json.loads((tmp_path / "out" / name).read_text()) == second


def test_a_link_too_fast_to_emulate_is_flagged(upsi):
    record = upsi.json("run", "gc-aes", *SMALL, "--link", "kales19-lan")
    assert (record["flags"], record["shaper"]) == (["off-link"], None)
    assert "too fast to emulate" in record["link"]["note"]


def test_short_tags_give_false_positives_within_their_bound(upsi):
    record = upsi.json("run", "gc-lowmc", "--server-size", 5000, "--client-size", 1000, "--set", "tag_bits=6")
    assert record["verified"]
    assert record["matches"][0] - 500 == record["false_positives"][0] > 0


def test_the_summary_names_phases_and_the_threat_model_even_in_ascii(upsi, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    summary = upsi("run", "ecc-nr", *SMALL, "--ot", "iknp").stdout
    assert all(text in summary for text in ("server_setup", "online", "5 matches", "semi-honest client"))


def test_a_dry_run_estimates_and_writes_nothing(upsi, tmp_path):
    estimate = upsi.json("run", "gc-aes", "--link", "8/8/0", "--dry-run", "--out", "out")
    assert estimate["seconds"] > 160
    assert estimate["memory_bytes"] > 4_000_000
    assert re.search("^Estimate: ", upsi("run", "naive-hash", "--dry-run").output, re.MULTILINE)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("protocol", AUTHORS_BYTES)
def test_own_sets_give_their_intersection_and_leave_no_trace(upsi, tmp_path, monkeypatch, protocol):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    (tmp_path / "server.txt").write_text("zoë-1\r\nbob-2\r\n\r\nbob-2\r\ncarol-3", encoding="utf-16")
    (tmp_path / "client.txt").write_text("carol-3\nmallory-4\nzoë-1\ncarol-3\nBob-2\n", encoding="utf-8-sig")
    files = ("--server-set", "server.txt", "--client-set", "client.txt", "--matches", "found.txt")
    done = upsi("run", protocol, *files, "--json", "--out", "out")

    assert (tmp_path / "found.txt").read_text(encoding="utf-8") == "carol-3\nzoë-1\n"
    assert stat.S_IMODE((tmp_path / "found.txt").stat().st_mode) == 0o600
    record = json.loads(done.stdout)
    assert (record["server_size"], record["client_size"], record["matches"]) == (3, 4, [2])
    assert not any(item in done.stdout + done.stderr for item in ("carol-3", "mallory-4", "bob-2"))
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(
    ("server", "client", "found"), [("", "a\n", ""), ("a\n", "", ""), ("a\n", "b\n", ""), ("b\n", "a\nb\nc\n", "b\n")]
)
def test_empty_disjoint_and_reversed_sets(upsi, tmp_path, server, client, found):
    (tmp_path / "server.txt").write_text(server)
    (tmp_path / "client.txt").write_text(client)
    upsi("run", "gc-aes", "--server-set", "server.txt", "--client-set", "client.txt", "--matches", "found.txt")
    assert (tmp_path / "found.txt").read_text() == found
