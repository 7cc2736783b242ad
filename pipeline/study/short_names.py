"""Making names short and safe. MLflow's writer uses these, so they import nothing of gpuacs."""

import hashlib
import re
from collections import Counter

LONGEST_VALUE = 60  # in a configuration's name


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def shortened(text: str, most: int = LONGEST_VALUE) -> str:
    """Return a text of at most this length. A longer one keeps its ends, and gets a hash."""
    if len(text) <= most:
        return text
    end = (most - 9) // 2
    return f"{text[:end]}…{text[-end:]} #{fingerprint(text)}"


def short_keys(keys: list[str]) -> dict[str, str]:
    """Map each dotted key to its last part, or to itself if another key ends alike."""
    last = {key: key.rpartition(".")[2] for key in keys}
    uses = Counter(last.values())
    return {key: short if uses[short] == 1 else key for key, short in last.items()}


def folder_name(study: str) -> str:
    """Return a study's name without any characters that could lead to another folder."""
    return re.sub(r"[^\w.+-]+", "-", study).strip(".-")[:60] or "study"
