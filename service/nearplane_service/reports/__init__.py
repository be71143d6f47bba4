"""The validation report: all that is recorded about a version, as one page for an auditor."""
