"""One exception for each status of the C library."""


class Error(Exception):
    """A failure in Halocline."""


class ArgumentError(Error, ValueError):
    """A bad argument; nothing was changed."""


class MismatchError(Error):
    """The ranks disagree about a collective call, or a ghost differs from its owner."""


class WaitTimeoutError(Error, TimeoutError):
    """A wait outlasted the `timeout` hint."""


class OutOfMemoryError(Error, MemoryError):
    """Out of memory."""


class BackendError(Error):
    """The back end failed, or another rank gave up."""


class TruncatedError(Error):
    """A message was longer than its buffer."""


class FileError(Error, OSError):
    """A file cannot be read or written, or is damaged."""


class UnsupportedError(Error):
    """Valid input that Halocline, or this build of it, cannot handle."""


BY_STATUS = {
    "HC_ERR_ARGUMENT": ArgumentError,
    "HC_ERR_MISMATCH": MismatchError,
    "HC_ERR_TIMEOUT": WaitTimeoutError,
    "HC_ERR_MEMORY": OutOfMemoryError,
    "HC_ERR_BACKEND": BackendError,
    "HC_ERR_TRUNCATED": TruncatedError,
    "HC_ERR_IO": FileError,
    "HC_ERR_UNSUPPORTED": UnsupportedError,
}
