"""What fits that did not see a row say of it, and of the features."""

from nearplane.training.review.reviewing import Review, review_classes, review_one_class

__all__ = ["Review", "review_classes", "review_one_class"]
