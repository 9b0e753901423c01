"""One function per command: read the inputs, do the job, write the outputs."""
