"""The monitor beside the libraries that people use for the same jobs."""
