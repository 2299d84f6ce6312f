"""The default method: SHIPS with a null that is measured in each node."""
