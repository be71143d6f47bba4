"""The HTTP face: one router a resource."""
