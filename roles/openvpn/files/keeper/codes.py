"""The second factor: codes as in RFC 6238, and the tokens that stand in for one within a session."""

import base64
import hmac
import json
import re

from access import STATE, read_json, try_replace

FILE = STATE / "keeper/codes.json"
STEP_SECONDS = 30
SESSION_SECONDS = 24 * 3600
FREE_GUESSES = 5
FIRST_LOCK_SECONDS = 60
LONGEST_LOCK_SECONDS = 3600
# OpenVPN keeps a word with this prefix out of its log.
TOKEN = re.compile(r"SESS_ID_([0-9]{1,12})_[0-9a-f]{32}")


class Refused(Exception):
    """The reason goes in the history, and the advice to the client."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.advice = advice


def code_at(key: bytes, step: int) -> str:
    digest = hmac.digest(key, step.to_bytes(8, "big"), "sha1")
    offset = digest[-1] & 0xF
    return f"{(int.from_bytes(digest[offset : offset + 4], 'big') & 0x7FFFFFFF) % 1_000_000:06}"


def token_until(key: bytes, expiry: int) -> str:
    """A token needs no record, so it outlasts a restart and a move of the server. A new secret ends it."""
    return f"SESS_ID_{expiry}_{hmac.digest(key, f'session until {expiry}'.encode(), 'sha256').hex()[:32]}"


class Codes:
    def __init__(self) -> None:
        # For each user: a mark of the secret, the last step that was used, the wrong guesses since, and their time.
        self.users = read_json(FILE)

    def check(self, user_id: str, secret: str | None, password: str, now: float) -> str:
        """Returns the session's token, or raises Refused."""
        if not password:
            raise Refused("no code", "This server asks for a code. Ask your administrator for a new link.")
        if not secret:
            raise Refused("no second factor yet", "The server is not ready for you. Try again soon.")
        key = base64.b32decode(secret)
        token = TOKEN.fullmatch(password)
        if token is None:
            self.use_code(user_id, key, password.replace(" ", ""), now)
            return token_until(key, int(now) + SESSION_SECONDS)
        if int(token[1]) <= now or not hmac.compare_digest(password, token_until(key, int(token[1]))):
            raise Refused("session expired", "SESSION: Your session has expired. Enter a new code.")
        return password

    def use_code(self, user_id: str, key: bytes, code: str, now: float) -> None:
        mark = hmac.digest(key, b"mark", "sha256").hex()[:16]
        if self.users.get(user_id, {}).get("mark") != mark:
            self.users[user_id] = {"mark": mark, "used": 0, "guesses": 0, "guessed_at": 0}
        state = self.users[user_id]
        if 0 <= now - state["guessed_at"] < lock_seconds(state["guesses"]):
            wait = int(state["guessed_at"] + lock_seconds(state["guesses"]) - now) + 1
            raise Refused("locked after wrong codes", f"Too many wrong codes. Try again in {wait} seconds.")
        current = int(now) // STEP_SECONDS
        near = (current + 1, current, current - 1)
        step = next((each for each in near if hmac.compare_digest(code.encode(), code_at(key, each).encode())), None)
        if step is None:
            state.update(guesses=state["guesses"] + 1, guessed_at=now)
            try_replace(FILE, json.dumps(self.users))
            raise Refused("wrong code", "Wrong code. Enter the six digits from your authenticator app as the password.")
        # A step far ahead is from before the clock was set right, and must not shut the user out until then.
        if step <= state["used"] <= current + 2:
            raise Refused("code used before", "That code has been used. Wait for the next one.")
        state.update(used=step, guesses=0)
        try_replace(FILE, json.dumps(self.users))


def lock_seconds(guesses: int) -> int:
    if guesses < FREE_GUESSES:
        return 0
    return min(FIRST_LOCK_SECONDS << min(guesses - FREE_GUESSES, 16), LONGEST_LOCK_SECONDS)
