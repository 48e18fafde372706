"""What the model predicts: the loss and the streaming metrics."""
