"""Training runs as the Train tab keeps them, and the processes that carry them out."""
