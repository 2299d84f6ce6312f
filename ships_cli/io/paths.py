"""How callers name a file."""

import os

PathLike = str | os.PathLike[str]
