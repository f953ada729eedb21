"""Every function `stress_NAME(rig)` in a file here is a case.

It yields its figures as lines of text, and raises AssertionError if a requirement is not met.
"""
