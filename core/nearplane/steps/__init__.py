"""The steps that a row goes through before it is measured. They need only numpy."""
