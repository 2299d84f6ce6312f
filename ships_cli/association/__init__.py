"""Which blocks carry a trait: group lasso and block tests."""
