"""Named-entity recognition on characters."""
