"""A comparison of two versions, for the API, the page and the terminal."""
