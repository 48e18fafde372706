"""The learner that trains the ranking network with TensorFlow."""
