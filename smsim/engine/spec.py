"""A machine's numbers as a record, so that compiled code reads `spec.l2.latency` as Python does."""

from typing import TYPE_CHECKING, Any, Literal, get_origin

from pydantic import BaseModel

from smsim.jit.records import Record
from smsim.machine.schema import Machine


def record_of(model: type[BaseModel]) -> Any:
    """A `Record` with the fields of `model` that are numbers, switches or sections."""
    fields: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        kind = field.annotation
        if get_origin(kind) is Literal and isinstance(kind.__args__[0], int):  # type: ignore[union-attr]
            kind = int
        if kind in (int, float, bool):
            fields[name] = kind
        elif isinstance(kind, type) and issubclass(kind, BaseModel):
            fields[name] = record_of(kind)
    return type(model.__name__, (Record,), {"__annotations__": fields})


def copy_into(record: Any, model: BaseModel) -> None:
    for name in record.dtype.names:
        value = getattr(model, name)
        if isinstance(value, BaseModel):
            copy_into(record[name], value)
        else:
            record[name] = value


if TYPE_CHECKING:
    Spec = Machine
else:
    Spec = record_of(Machine)
