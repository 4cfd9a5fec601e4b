"""A simulated chat in front of a real ThaiPo, on a server that only the demo starts."""
