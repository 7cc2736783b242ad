"""Child processes and temporary folders, which must not outlive a command."""
