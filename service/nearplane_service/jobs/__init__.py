"""Training jobs: submitted by the API, claimed by a worker, run in a child process."""
