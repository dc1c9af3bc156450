"""Live capture. A hook only leaves a request in a queue and returns; one background uploader does the rest.

The agent waits for `entry`, so it and what it imports stay clear of click, httpx and the transcript readers.
"""
