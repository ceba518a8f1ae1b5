"""Which variables are secrets, by the rule in `secrets.json`, and output without their values."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

RULE = json.loads((Path(__file__).parents[1] / "secrets.json").read_bytes())
URL_PASSWORD = re.compile(rb"""://[^/\s@"',:]+:[^/\s@"',]+@""")


def is_secret(name: str, value: str) -> bool:
    return len(value) >= RULE["minLength"] and any(
        re.search(rule["name"], name, re.IGNORECASE) and re.search(rule["value"], value, re.IGNORECASE)
        for rule in RULE["rules"]
    )


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        forms = set()
        for value in (value for name, value in environment.items() if is_secret(name, value)):
            escaped = [json.dumps(value, ensure_ascii=only)[1:-1] for only in (True, False)]
            forms |= {
                value,
                *value.splitlines(),
                *escaped,
                repr(value)[1:-1],
                quote(os.fsencode(value), safe=""),
            }
        long_enough = (os.fsencode(form) for form in forms if len(form.strip()) >= RULE["minLength"])
        self.forms = sorted(long_enough, key=len, reverse=True)

    def redact(self, text: bytes) -> bytes:
        for form in self.forms:
            text = text.replace(form, b"***")
        return URL_PASSWORD.sub(b"://***@", text)

    def occur_in(self, binary: bytes) -> bool:
        """Half of a long one counts: a store may cut a value in two where one of its pages ends."""
        for form in self.forms:
            half = len(form) // 2
            if any(part in binary for part in ((form[:half], form[half:]) if half >= 12 else (form,))):
                return True
        return False
