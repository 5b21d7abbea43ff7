"""What can be asked about a model, and the ways in which there is no answer."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from monitor.config.values import Duration, Time
from monitor.errors import InputError, MonitorError
from monitor.outcomes.watermarks import View

Asked = TypeVar("Asked", bound=BaseModel)


class BadQuestion(InputError):
    """It is misspelt, or names a window or class that the config does not."""


class UnknownModel(InputError):
    """Neither the config nor the stream has it."""


class UnknownIncident(InputError):
    """The log does not have it."""


class NotNow(MonitorError):
    """The figures are not current, or the daemon is too busy to derive them."""


class Named(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str


class Moment(Named):
    at: Time | None = Field(None, ge=0)
    """Where the windows end."""


class Question(Moment):
    window: Duration | None = None
    view: View | None = None
    class_: str | None = Field(None, alias="class")


def parse(kind: type[Asked], parameters: Mapping[str, Any]) -> Asked:
    """A parameter that was left empty, as a form sends it, is left out."""
    try:
        return kind.model_validate({key: text for key, text in parameters.items() if text != ""})
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{name}: " for name in fault["loc"])
        raise BadQuestion(where + fault["msg"].removeprefix("Value error, ")) from None
