"""What a daemon keeps in `state_dir`."""
