"""Short ways to write Avro schemas."""

from typing import Any


def record(record_name: str = "r", /, **fields: Any) -> dict[str, Any]:
    """Each field is given as its type, or as a Field."""
    listed = [{"name": name, **(of if isinstance(of, Field) else {"type": of})} for name, of in fields.items()]
    return {"type": "record", "name": record_name, "fields": listed}


class Field(dict[str, Any]):
    """A field with more than a type, such as a default."""


def logical(base: str, name: str, **more: int) -> dict[str, Any]:
    return {"type": base, "logicalType": name, **more}
