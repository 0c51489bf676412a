"""What the formats share: named arrays, matrices on disk, annotations, and guards against damaged files."""
