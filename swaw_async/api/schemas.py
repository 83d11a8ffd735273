"""JSON Schemas for editors. They need no DataHome."""

from swaw_async.protocol.schemas.building import schema_of_file

__all__ = ["schema_of_file"]
