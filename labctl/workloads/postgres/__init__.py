"""PostgreSQL for the workloads that need it: labctl's own server or the user's, and the data sets in it."""
