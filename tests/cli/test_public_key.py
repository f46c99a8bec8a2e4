"""RSA, Diffie-Hellman and naive hashing through the command, against docs/protocols/public-key.md."""

import hashlib

import pytest

SERVER, CLIENT = 40, 6
SIZES = ("--server-size", SERVER, "--client-size", CLIENT)


def expand_message(message, domain, size):
    """expand_message_xmd of RFC 9380."""
    tag = domain + bytes([len(domain)])
    first = hashlib.sha256(bytes(64) + message + size.to_bytes(2) + b"\0" + tag).digest()
    link, output = bytes(32), b""
    while len(output) < size:
        mixed = bytes(a ^ b for a, b in zip(first, link, strict=True))
        link = hashlib.sha256(mixed + bytes([len(output) // 32 + 1]) + tag).digest()
        output += link
    return output[:size]


def modp_2048():
    """The prime of RFC 3526, from its definition. Machin's formula gives the digits of pi."""

    def arctan_of_inverse(x):
        return sum((-1) ** k * (1 << 2000) // ((2 * k + 1) * x ** (2 * k + 1)) for k in range(450))

    pi = 16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)
    return 2**2048 - 2**1984 - 1 + 2**64 * ((pi >> 82) + 124476)


@pytest.mark.parametrize(
    ("protocol", "setting", "element"),
    [("rsa", "modulus_bits=2048", 256), ("dh", "modulus_bits=3072", 384), ("ecc-dh", "curve=k283", 36)],
)
def test_bytes_follow_the_formulas(upsi, protocol, setting, element):
    record = upsi.json("run", protocol, *SIZES, "--set", setting, "--set", "updates=1", "--threads", 2)
    assert (record["verified"], record["matches"], record["ot"]) == (True, [CLIENT // 2], None)
    assert record["threat_model"]["client"] == record["threat_model"]["server"] == "semi-honest"
    phases = record["phases"]
    assert phases["online"]["to_client"] == phases["online"]["to_server"] == [CLIENT * element + 8]
    if protocol == "rsa":
        assert (phases["base"]["to_client"], record["lookup"]) == ([element + 8], "download")
    else:
        assert (phases["base"]["to_client"], record["lookup"]) == ([0], None)
        assert phases["setup"]["to_client"] == [SERVER * element + 8 + 56]
        assert phases["update"]["to_client"] == [element + 8 + 56]
        assert {"encrypt", "insert"} <= set(phases["setup"]["timers"])


def test_the_dh_prf_is_a_power_of_a_squared_hash(upsi):
    p, key = modp_2048(), bytes(range(1, 33))
    power = pow(int.from_bytes(expand_message(b"abc", b"upsi-dh-modp", 272)), 2 * int.from_bytes(key), p)
    assert upsi.json("prf", "dh", "--key", key.hex(), "--input", "616263") == {
        "output": f"{min(power, p - power):0512x}"
    }


def test_naive_hashing_uploads_its_hashes_and_says_that_it_is_insecure(upsi):
    record = upsi.json("run", "naive-hash", "--server-size", 10_000, "--client-size", 4100)
    assert (record["lookup"], record["verified"], record["threat_model"]["server"]) == ("upload", True, "insecure")
    assert record["phases"]["setup"]["to_client"] == [0]
    assert record["phases"]["online"]["to_server"] == [16 + 4100 * 16 + 2 * 8]
    summary = upsi("run", "naive-hash", *SIZES, "--lookup", "download").stdout
    assert "INSECURE" in summary
    assert "Secure against" not in summary
    assert any("naive-hash" in line and "INSECURE" in line for line in upsi("list").stdout.splitlines())


def test_a_keyed_prf_never_uploads_its_values(upsi):
    assert "upload needs 'public-prf'" in upsi("run", "gc-aes", *SIZES, "--lookup", "upload", code=2).stderr
