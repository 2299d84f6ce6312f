"""Threads, Dask, and the limits of the job."""
