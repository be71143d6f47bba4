"""The metadata database: its connection, tables and migrations."""
