"""What happened to a model, told once for the page, the API, the terminal and the report.

question → moment → focus → story, trend, segments, details → schema.Account
"""
