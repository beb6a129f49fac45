"""Search by likeness: embeddings, their store in the index, and queries."""
