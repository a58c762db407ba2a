"""The base of everything that is stored in Pulumi state."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Record(BaseModel):
    """camelCase on the wire. Unknown keys are ignored, so that a field can be retired without a migration."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        validate_by_name=True,
        defer_build=True,
    )

    def plain(self) -> dict[str, Any]:
        """Without defaults: they would be noise in every preview, and weight in state."""
        return self.model_dump(mode="json", exclude_defaults=True)
