"""The commands that are clients of a running service.

`nearplane serve` imports their signatures, so each imports httpx and rich only when it runs.
"""
