"""What part of a history the model gets to see, and facts, lessons and skills."""
