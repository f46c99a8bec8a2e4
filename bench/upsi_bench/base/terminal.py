"""Messages for the person at the terminal. Standard output is kept for results."""

import sys


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
