"""How fast the monitor is, beside its peers and on awkward input. See docs/performance.md."""
