"""What the columns of a log mean, what is predicted from them, and what the model gets."""
