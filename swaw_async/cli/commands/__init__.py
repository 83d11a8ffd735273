"""One module for each command. `grammar` says how its functions are named."""
