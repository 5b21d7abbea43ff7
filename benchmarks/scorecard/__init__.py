"""How often the monitor is right, on streams whose truth is known."""
