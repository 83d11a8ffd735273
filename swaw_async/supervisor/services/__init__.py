"""Services: nodes that stay up for their dependents."""
