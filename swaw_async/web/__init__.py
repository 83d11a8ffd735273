"""`swaw ui`: a local web page for browsing, planning, running and reading history."""
