"""`--audit`: traces what each node does with files, and holds that against the plan."""
