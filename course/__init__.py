"""The course's labs with their solutions, and the commands that hand them out and mark them."""
