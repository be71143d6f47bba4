"""What earlier releases stored, translated on loading into the one form that the rest of the service knows."""


def job_of_workflow(workflow: str) -> str:
    """Return the id of a workflow's job. Today they are equal, but 0.2.0 queued a job again as `ID.1`, `ID.2`."""
    return workflow.partition(".")[0]
