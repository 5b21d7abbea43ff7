"""How the daemon serves HTTP."""

from monitor.config.values import Section

Address = str


class HttpConfig(Section):
    pass
