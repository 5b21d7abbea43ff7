"""What happened to a model, told once for the page, the API and the terminal.

question → standpoint → moment → focus → standing, story, trend, details → answers.Account
"""
