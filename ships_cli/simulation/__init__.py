"""Simulated cohorts with known populations, LD blocks and traits."""
