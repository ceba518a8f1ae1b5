"""Which variables are secrets, by the rule in `secrets.json`."""

import json
import re
from pathlib import Path

RULE = json.loads((Path(__file__).parents[1] / "secrets.json").read_bytes())


def is_secret(name: str, value: str) -> bool:
    return re.search(RULE["name"], name, re.IGNORECASE) is not None and len(value) >= RULE["minLength"]
