"""What a skilled user would write for each job, on two threads. Each file stands alone, to be run as a command."""
