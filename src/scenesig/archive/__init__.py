"""What `update` remembers of an archive between runs: the files in its folder of state."""
