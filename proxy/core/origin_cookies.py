"""The names of the cookies that the origin has been seen to set."""


class OriginCookies:
    def __init__(self) -> None:
        self.names: set[bytes] = set()
