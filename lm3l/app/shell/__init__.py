"""What every page shares: the workspace, jobs and widgets."""
