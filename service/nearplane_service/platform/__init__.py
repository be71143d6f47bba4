"""What everything else stands on: settings, errors, storage, the database, logs and processes."""
