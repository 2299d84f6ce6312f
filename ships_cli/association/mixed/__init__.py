"""The mixed model: a trait's covariance among samples, with one chromosome left out at a time."""
