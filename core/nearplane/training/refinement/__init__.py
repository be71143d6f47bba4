"""Moving soft flats by gradient descent, to tell the classes apart."""
