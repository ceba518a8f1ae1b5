"""What is a secret, by the rules in `secrets.json` and a scanner's, and output without any."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

RULES = json.loads((Path(__file__).parents[1] / "secrets.json").read_bytes())
IN_TEXT = [re.compile(pattern.encode()) for pattern in RULES["inText"]]
LONG = 8  # a shorter value counts only as a whole word, since it may be part of a name or a number


def is_secret(name: str, value: str) -> bool:
    return any(
        re.search(rule["name"], name, re.IGNORECASE) and re.search(rule["value"], value, re.IGNORECASE)
        for rule in RULES["variables"]
    )


class Secrets:
    def __init__(self, environment: Mapping[str, str], shapes: Iterable[str] = ()) -> None:
        forms = set()
        for value in (value for name, value in environment.items() if is_secret(name, value)):
            escaped = [json.dumps(value, ensure_ascii=only)[1:-1] for only in (True, False)]
            lines = (line for line in value.splitlines() if len(line.strip()) >= LONG)
            forms |= {value, *lines, *escaped, repr(value)[1:-1], quote(os.fsencode(value), safe="")}
        words = {os.fsencode(form) for form in forms if len(form) < LONG or form.isdigit()}
        self.forms = sorted(set(map(os.fsencode, forms)) - words, key=len, reverse=True)
        whole = (rb"%b(?<![\w.]%b)(?!\w|\.\d)" % ((re.escape(word),) * 2) for word in words)
        self.patterns = [re.compile(pattern) for pattern in [*whole, *map(str.encode, shapes)]]
        self.shapes = self.patterns[len(words) :]

    def redact(self, text: bytes) -> bytes:
        for form in self.forms:
            text = text.replace(form, b"***")
        for pattern in self.patterns:
            text = pattern.sub(b"***", text)
        for pattern in IN_TEXT:
            ends = [0, *(at for found in pattern.finditer(text.lower()) for at in found.span(1)), len(text)]
            text = b"***".join(text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
        return text

    def redact_text(self, text: str) -> str:
        return self.redact(os.fsencode(text)).decode(errors="replace")

    def occur_in(self, binary: bytes) -> bool:
        """Half of a long one counts: a store may cut a value in two where one of its pages ends."""
        for form in self.forms:
            half = len(form) // 2
            if any(part in binary for part in ((form[:half], form[half:]) if half >= 12 else (form,))):
                return True
        by_shape = any(each.search(binary) for each in self.shapes)
        return by_shape or any(each.search(binary.lower()) for each in IN_TEXT)
