"""Files on disk or in S3, and scratch space for what does not fit in memory."""
