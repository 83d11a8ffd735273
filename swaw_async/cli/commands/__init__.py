"""One module for each command, with a `SUMMARY` and `async def main(call) -> int`."""
