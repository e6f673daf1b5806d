"""What each command does, in the order it does it. The API and the command line share it."""
