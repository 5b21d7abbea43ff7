"""One module per command; each imports only what it needs."""
