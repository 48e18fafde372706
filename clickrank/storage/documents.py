"""JSON documents that outlive a release of clickrank, and so carry a format version."""

import json
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from clickrank import storage
from clickrank.errors import ClickrankError, InputError
from clickrank.storage.upgrades import upgraded


class DamagedError(ClickrankError):
    """A stored document cannot be read."""


class NewerFormatError(InputError):
    """A stored document was written by a later release."""


def refuse_newer(found: object, known: int, where: str) -> None:
    if isinstance(found, int) and found > known:
        raise NewerFormatError(
            f"{where}: format version {found} comes from a newer clickrank; this one reads up to {known}. "
            "Upgrade clickrank."
        )


class Document(BaseModel):
    """Base of every stored JSON document. `upgrades` says how to change one's layout."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    FORMAT: ClassVar[int] = 1
    format_version: int = 1

    @model_validator(mode="before")
    @classmethod
    def _in_todays_format(cls, fields: Any, info: ValidationInfo) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {"format_version": cls.FORMAT} | upgraded(cls.__name__, fields, cls.FORMAT, info.context)

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    def save(self, uri: str) -> None:
        storage.write_bytes(uri, self.to_bytes())

    @classmethod
    def load(cls, uri: str) -> Self:
        try:
            fields = json.loads(storage.read_bytes(uri))
            if isinstance(fields, dict):
                refuse_newer(fields.get("format_version"), cls.FORMAT, uri)
            return cls.model_validate(fields, context=uri)
        except ValidationError as error:
            first = error.errors()[0]
            raise DamagedError(
                f"{uri} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}."
            ) from None
        except ValueError as error:
            raise DamagedError(f"{uri} is damaged: {error}.") from None
