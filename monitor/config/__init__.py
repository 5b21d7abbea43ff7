"""The config file, checked in full before anything is opened."""

from monitor.config.load import load_config, parse_config
from monitor.config.model import ModelConfig
from monitor.config.root import Config

__all__ = ["Config", "ModelConfig", "load_config", "parse_config"]
