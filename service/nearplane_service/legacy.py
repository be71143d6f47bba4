"""What earlier releases stored, translated on loading into the one form that the rest of the service knows."""
