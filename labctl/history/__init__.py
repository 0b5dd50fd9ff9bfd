"""The SQLite file that holds every experiment. It is the only channel between a worker and the front ends."""
