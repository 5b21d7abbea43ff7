"""What runs in the peers' own environment. It imports nothing of the monitor."""
