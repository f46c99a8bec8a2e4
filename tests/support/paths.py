from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
DATA = CHECKOUT / "tests/data"
# Third-party vectors and traces, which a clone lacks.
SHARED = CHECKOUT.parent / "shared"
