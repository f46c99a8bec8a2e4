"""The smallest external party: the server sends its set in the clear. See docs/guides/external-party.md."""

import json
import socket
import sys
from pathlib import Path


def say(event, **more):
    print(json.dumps({"event": event, **more}), flush=True)


job = json.loads(sys.stdin.readline())
text = Path(job["set_file"]).read_bytes()
if job["role"] == "server":
    listener = socket.create_server((job["host"], job["port"]))
    say("ready", port=listener.getsockname()[1])
else:
    connection = socket.create_connection((job["host"], job["port"]))
    say("ready")

for line in sys.stdin:
    answer = {}
    match job["role"], json.loads(line)["command"]:
        case "server", "setup":
            with listener.accept()[0] as connection:
                connection.sendall(text)
        case "client", "setup":
            theirs = set(connection.makefile("rb"))
        case "client", "online":
            answer["matches"] = [n for n, item in enumerate(text.splitlines(keepends=True)) if item in theirs]
    say("done", **answer)
