"""Black-box tests: they know only the command line, the exit status and the result file."""
