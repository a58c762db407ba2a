"""Go modules that pin what the lab builds from source. One for each program, since their dependencies conflict."""
