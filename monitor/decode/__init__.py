"""Bytes and table rows in, columns of events out."""
