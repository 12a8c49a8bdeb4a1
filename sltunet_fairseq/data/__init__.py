"""Tables, feature files, the prepared folder, and sampling from it."""
