"""From a YAML file to a checked Config."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from monitor.config.root import Config
from monitor.errors import InputError


def load_config(path: Path) -> Config:
    try:
        return parse_config(yaml.safe_load(path.read_bytes()) or {}, path.parent)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: {error}") from None


def parse_config(raw: object, folder: Path = Path()) -> Config:
    try:
        return Config.model_validate(raw, context={"folder": folder})
    except ValidationError as error:
        lines = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError("\n".join(lines)) from None
