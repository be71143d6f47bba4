"""The names under which the API and the workers meet in DBOS. Queued jobs carry them, so they never change."""

APPLICATION = "nearplane"
QUEUE = "training"
WORKFLOW = "train"

APPLICATION_VERSION = "1"
"""DBOS's default is a hash of the code, with which an upgrade would strand the jobs that are pending."""
