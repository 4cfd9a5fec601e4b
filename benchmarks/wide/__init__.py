"""Times each feature as its users reach it, at a usual size and at ten times that."""
