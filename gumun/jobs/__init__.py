"""Jobs that rewrite a corpus chunk by chunk, locally or on a cluster, and resume after an interruption."""
