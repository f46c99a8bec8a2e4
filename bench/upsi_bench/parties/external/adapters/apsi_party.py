"""Microsoft's APSI, through its Python wrapper, as an external party. The OPRF and the query are both `online`."""

import json
import math

import apsi  # type: ignore[import-not-found]
import apsi.utils  # type: ignore[import-not-found]
from contract import Party  # type: ignore[import-not-found]

# An item takes four slots of 21 bits, so a ciphertext holds 2,048 bins.
SLOTS, SLOTS_PER_ITEM = 8192, 4
# Cuckoo hashing with three functions, as loaded as with 5,535 items in 8,192 bins (Chen et al. 2017).
BINS_PER_ITEM = 1.48


def parameters(party: Party) -> str:
    """The user's, or else ours. They are the same for any server: a larger set only has more bundles of bins."""
    if given := party.job["settings"]["parameters"]:
        return str(given)
    bins = SLOTS // SLOTS_PER_ITEM
    ciphertexts = max(1, math.ceil(BINS_PER_ITEM * party.job["client_size"] / bins))
    return json.dumps(
        {
            "table_params": {"hash_func_count": 3, "table_size": ciphertexts * bins, "max_items_per_bin": 80},
            "item_params": {"felts_per_item": SLOTS_PER_ITEM},
            # One product of two of 1, 3 and 4 gives any power up to 8, and likewise for nine times those. With the
            # method of Paterson and Stockmeyer that reaches the degree 9 * 8 + 8.
            "query_params": {"ps_low_degree": 8, "query_powers": [1, 3, 4, 9, 27, 36]},
            "seal_params": {
                "plain_modulus_bits": 22,
                "poly_modulus_degree": SLOTS,
                "coeff_modulus_bits": [50, 50, 45, 35],
            },
        }
    )


def serve(party: Party) -> None:
    party.begin("server_setup")
    server = apsi.UnlabeledServer()
    server.init_db(parameters(party))
    server.add_items(party.items)

    party.begin("online")
    if party.job["client_size"]:
        party.send(server.handle_oprf_request(party.receive()))
        party.send(server.handle_query(party.receive()))
    party.end()


def query(party: Party) -> None:
    party.begin("base")
    client = apsi.UnlabeledClient(parameters(party))  # It draws its keys.

    party.begin("online")
    found = set()
    if party.items:  # The library refuses an empty query.
        party.send(client.oprf_request(party.items))
        party.send(client.build_query(party.receive()))
        found = set(client.extract_result(party.receive()))
    party.end([line for line, item in enumerate(party.items) if item in found])


if __name__ == "__main__":
    this = Party()
    apsi.utils.set_thread_count(this.job["threads"])
    (serve if this.is_server else query)(this)
