"""Steps that several analyses share. Each returns its result and a typed record of it."""
