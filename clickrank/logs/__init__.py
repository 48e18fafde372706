"""Click logs: the reader, and the periods that a log is delivered in."""
