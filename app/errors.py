"""Refusals that name their cause. The API turns them into problem documents, the commands into one line."""

from typing import Any


class AppError(Exception):
    status = 400
    code = "bad_request"

    def __init__(self, message: str, field: str | None = None, hint: str = "") -> None:
        """The hint says how to mend it in a program or a command, and is left out on pages."""
        super().__init__((f"{field}: {message}" if field else message) + f" ({hint})" * bool(hint))
        self.message = message
        self.field = field

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it comes back whole from a helper process, whatever its class's constructor takes."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class Unauthenticated(AppError):
    status = 401
    code = "unauthenticated"


class Forbidden(AppError):
    status = 403
    code = "forbidden"


class NotFound(AppError):
    status = 404
    code = "not_found"


class TooSlow(AppError):
    status = 408
    code = "too_slow"


class Conflict(AppError):
    status = 409
    code = "conflict"


class TooLarge(AppError):
    status = 413
    code = "too_large"


class Invalid(AppError):
    status = 422
    code = "invalid"


class InvalidFields(Invalid):
    """Several fields at once, each as {"field", "message"}."""

    def __init__(self, message: str, errors: list[Any]) -> None:
        super().__init__(message)
        self.errors = errors


class Unavailable(AppError):
    status = 503
    code = "unavailable"
