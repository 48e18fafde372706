"""What commands share to talk to a terminal: options, progress and output."""
