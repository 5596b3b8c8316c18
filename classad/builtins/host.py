"""Functions that read the host's accounts and user maps, as far as the `Environment` allows."""

from __future__ import annotations

from contextlib import suppress

from classad.builtins.registry import builtin
from classad.builtins.string_lists import list_items
from classad.model import ERROR, UNDEFINED, Datum, Environment, comparison_key, decode, encode


@builtin("userHome", reads_environment=True, examples={'userHome("no such user", "/tmp")': '"/tmp"'})
def user_home(environment: Environment, user: Datum, default: Datum = "") -> Datum:
    """The user's home folder if `allow_user_home` is set and there is one, and otherwise the default."""
    if isinstance(user, str) and environment.allow_user_home:
        import pwd

        with suppress(KeyError, ValueError):
            return pwd.getpwnam(user).pw_dir
    if isinstance(default, str) and default:
        return default
    return UNDEFINED if isinstance(user, str) or user is UNDEFINED else ERROR


@builtin(
    "userMap", reads_environment=True, examples={'userMap("groups", "ann", "physics", "none")': '"none"'}
)
def user_map(
    environment: Environment,
    map: Datum,
    user: Datum,
    preferred: Datum | None = None,
    default: Datum = UNDEFINED,
) -> Datum:
    """The list that one of the environment's `user_maps` gives for the user, or else the default.

    With `preferred`, the result is one item: that one if the list has it, and otherwise the first.
    """
    if map is ERROR or user is ERROR:
        return ERROR
    mapping = environment.user_maps.get(map.lower()) if isinstance(map, str) else None
    mapped = mapping(user) if mapping and isinstance(user, str) else None
    if mapped is None or preferred is None:
        return default if mapped is None else mapped
    items = list_items(encode(mapped))
    chosen = [
        item for item in items if isinstance(preferred, str) and item.lower() == comparison_key(preferred)
    ]
    return decode((chosen or items)[0]) if items else default
