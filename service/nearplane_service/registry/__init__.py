"""Models and their versions: rows in the database, files in storage, and a cache of loaded ones."""
