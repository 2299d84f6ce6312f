"""Square matrices over samples or bins."""
