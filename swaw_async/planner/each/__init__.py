"""Makes the instances of the nodes that have `each`: in the plan, or later in the Run."""
