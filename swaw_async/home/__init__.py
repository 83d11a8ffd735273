"""The DataHome on disk."""
