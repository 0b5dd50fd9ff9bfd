"""Installing, starting and connecting to PostgreSQL and Valkey on a host.

A managed server is one that labctl starts and stops itself. An existing server is the user's, named by
`server.address` in the recipe.
"""
