"""The prediction log: recording answers, and what they and their labels say of a served model."""
