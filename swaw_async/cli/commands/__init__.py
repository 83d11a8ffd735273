"""One module for each command, with `async def main(call) -> int`."""
