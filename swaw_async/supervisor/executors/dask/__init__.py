"""Runs attempts on a Dask cluster. Dask's scheduler imports this package, so it must stay light.

A Dask task carries nothing but a ticket (`task`). Once Dask has given it a thread, it claims the
attempt from the supervisor, which grants each ticket once. All else passes over one channel for
each worker (`wire`), between a `RemoteAttempt` here and a `WorkerAttempt` there.
"""
