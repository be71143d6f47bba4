"""Standard protocols, spoken beside the service's own API."""
