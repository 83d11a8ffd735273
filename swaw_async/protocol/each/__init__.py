"""What `each` says, how instances are named, and how sample sheets are read."""
