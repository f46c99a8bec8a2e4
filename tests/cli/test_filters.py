import pytest

KIB, MIB = 2**10, 2**20


def settings(**values):
    return [word for key, value in values.items() for word in ("--set", f"{key}={value}")]


def run(upsi, name, server_size, *options, client_size=8):
    sizes = ("--server-size", server_size, "--client-size", client_size)
    record = upsi.json("run", "gc-lowmc", "--filter", name, *sizes, *options)
    assert record["verified"]
    return record


def test_the_cuckoo_filter_and_its_update_have_senkers_sizes(upsi):
    shape = settings(buckets="2^24", bucket_size=4, tag_bits=13, updates=100_000)
    phases = run(upsi, "cuckoo", "1e7", "--padded", *shape)["phases"]
    assert phases["setup"]["to_client"][0] == pytest.approx(23.497 * MIB, rel=0.01)
    assert phases["update"]["to_client"][0] == pytest.approx(452 * KIB, rel=0.01)


def test_the_bloom_filter_has_the_size_of_kiss_et_al(upsi):
    record = run(upsi, "bloom", "2^20", "--padded", *settings(fpr="1e-3"))
    assert record["phases"]["setup"]["to_client"][0] == pytest.approx(1840 * KIB, rel=0.01)
    assert (record["parameters"]["filter.fpr"], record["parameters"]["filter.hashes"]) == (0.001, 10)


@pytest.mark.parametrize(("name", "downloads"), [("bloom", 1), ("counting-bloom", 0)])
def test_deleting_needs_counters_or_a_new_filter(upsi, name, downloads):
    record = run(upsi, name, 5000, "--threads", 2, *settings(updates=100, deletions=50))
    assert record["facts"]["update_downloads"] == [downloads]


def test_the_rate_is_reported_for_an_item_and_for_a_run(upsi):
    record = run(upsi, "bloom", 5000, *settings(fpr="2^-4"))
    assert record["false_positive_rate"] == pytest.approx(1 / 16, rel=0.01)
    assert record["run_false_positive_rate"] == pytest.approx(1 - (15 / 16) ** 8, rel=0.01)
    summary = upsi("run", "gc-lowmc", "--filter", "bloom", "--server-size", 5000, "--client-size", 8).stdout
    assert "an item, at most" in summary


@pytest.mark.parametrize(
    ("rate", "message"),
    [("often", "must be a number, like"), ("nan", "must be a number, like"), ("1", "to 0.99"), ("1e-36", "128 bits")],
)
def test_an_impossible_rate_is_refused(upsi, rate, message):
    assert message in upsi("run", "gc-lowmc", "--filter", "bloom", *settings(fpr=rate), code=2).stderr
