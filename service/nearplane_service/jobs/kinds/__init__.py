"""A module or package for each kind of job, which defines `KIND`. Its name is stored with its jobs."""
