"""What can be found out about a data set or a run."""
