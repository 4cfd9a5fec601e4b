"""Writing the view. It follows the store with its own cursor, and needs nothing from Redis."""
