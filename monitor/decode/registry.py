"""Values framed for a Confluent-compatible Schema Registry."""


class RegistryUnavailable(Exception):
    """The records are not at fault: decode them again later."""
