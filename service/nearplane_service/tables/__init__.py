"""From a user's file or rows to the arrays that the core takes."""
