"""Starts the command line, without the costs that a short run would notice."""

import gc
import os
from typing import NoReturn


def start() -> NoReturn:
    # Looking for pydantic's plug-ins reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Loading modules makes many objects and no garbage.
    gc.set_threshold(100_000)
    from upsi_bench.cli.main import main  # noqa: PLC0415 (after the two settings)

    try:
        main()
    finally:
        gc.freeze()  # Or Python would search them all for cycles on its way out.


if __name__ == "__main__":
    start()
