"""The Nearplane service: the HTTP API, training jobs and the model registry."""
