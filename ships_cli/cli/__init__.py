"""The command line: click only. Heavy imports stay inside the commands."""
