from pathlib import Path

HELPERS = Path(__file__).parent
DATA = HELPERS.parent / "data"  # made from rendered eyes
ROOT = HELPERS.parent.parent
