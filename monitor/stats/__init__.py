"""Pure functions on arrays. Nothing here knows the rest of the project."""
