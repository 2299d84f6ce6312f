"""The format of saved results, and how earlier ones are brought up to it as they are read.

Format 2 changed the meaning of three things, which a reader of format 1 would get wrong: block
trees may rest on composite D', a gap table need not list every K, and assoc's P-values may come
from a mixed model. Its new tables and columns are optional, since `cut` carries old ones over.
"""

from typing import Any

FORMAT_VERSION = 2

# What the keys that format 2 added would have held in a run of format 1.
_IMPLIED_BY_FORMAT_1: dict[str, dict[str, Any]] = {
    "assoc": {"mixed_model": None},
    "clusters": {"levels": None},
}


def migrated(record: dict[str, Any], analysis: str) -> dict[str, Any]:
    """A run's JSON record in the current format. The files stay as they are."""
    if record["format_version"] == 1:
        implied = {"warnings": [], **_IMPLIED_BY_FORMAT_1.get(analysis, {})}
        record = implied | record | {"format_version": 2}
    return record
