"""OpenMined's PSI as an external party. The client gets the server's encrypted set in `setup`."""

import private_set_intersection.python as psi  # type: ignore[import-not-found]
from contract import Party  # type: ignore[import-not-found]

STRUCTURES = {"gcs": psi.DataStructure.GCS, "bloom": psi.DataStructure.BLOOM_FILTER, "raw": psi.DataStructure.RAW}


def serve(party: Party) -> None:
    settings = party.job["settings"]
    party.begin("server_setup")
    server = psi.server.CreateWithNewKey(reveal_intersection=True)
    # The library divides the rate by the client's size. Ours is for one item, as with every filter of upsi.
    database = server.CreateSetupMessage(settings["fpr"], 1, party.items, STRUCTURES[settings["structure"]])
    encoded = database.SerializeToString()

    party.begin("setup")
    party.send(encoded)

    party.begin("online")
    party.send(server.ProcessRequest(psi.Request.FromString(party.receive())).SerializeToString())
    party.end()


def query(party: Party) -> None:
    party.begin("base")
    client = psi.client.CreateWithNewKey(reveal_intersection=True)

    party.begin("setup")
    database = psi.ServerSetup.FromString(party.receive())

    party.begin("online")
    party.send(client.CreateRequest(party.items).SerializeToString())
    party.end(client.GetIntersection(database, psi.Response.FromString(party.receive())))


if __name__ == "__main__":
    this = Party()
    (serve if this.is_server else query)(this)
