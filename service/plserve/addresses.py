"""What the server and the client both need to know about hosts. It imports nothing slow."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether a host name or address, without port or brackets, always means this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
