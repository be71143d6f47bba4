"""The steps that a row goes through before it is measured. Each is a file in this folder, and needs only numpy."""
