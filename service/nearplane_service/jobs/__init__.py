"""Jobs of any kind: submitted by the API, claimed by a worker, run in a child process."""
