"""Runs a cluster through seeded faults, and checks what came of it. docs/cluster.md has the method.

Only `launcher`, which runs in the nodes' own processes, imports the server.
"""
