"""From a batch of data sets to estimates and posteriors. A single fit is a batch of one."""
