"""Labels the server's logged requests with click events, as periods to train on."""
