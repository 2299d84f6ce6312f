"""The route for cohorts too large for a full matrix."""
