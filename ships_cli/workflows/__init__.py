"""One function per command: read, compute, write. Also the Python API."""
