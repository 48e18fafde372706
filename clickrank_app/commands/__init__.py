"""One module for each command or family of commands. Heavy imports happen inside a command."""
