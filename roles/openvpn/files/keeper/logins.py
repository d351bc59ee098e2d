"""Answers OpenVPN for each login, gives each device its address, and ends the sessions that may not go on."""

import re
from dataclasses import dataclass

from access import Access, User
from codes import Codes, Refused
from history import History
from management import Event, Management
from sessions import STOPPED, Session, Sessions

# A client sends something at least every 10 seconds.
SILENT_SECONDS = 15
SUBJECT = re.compile(r"CN=([0-9a-z]{26}),")
# Only the openvpn program reads this line of a profile. NetworkManager drops it when it imports one.
PROFILE_MARK = "airlift-profile"


@dataclass
class Login:
    """One that was found good, and waits for an address."""

    event: Event
    token: str
    arrived: float


class Logins:
    def __init__(self, sessions: Sessions, history: History) -> None:
        self.sessions = sessions
        self.history = history
        self.codes = Codes()
        self.access = Access("none", "", [])
        self.users: dict[str, User] = {}
        # For each admitted user, the Unix time up to which a session has outdated routes.
        self.changed_at: dict[str, float] = {}
        self.waiting: list[Login] = []
        self.counted_at = 0.0
        self.must_review = False

    def follow(self, access: Access, changed_at: dict[str, float]) -> None:
        self.access = access
        self.users = {user.id: user for user in access.users}
        self.changed_at = changed_at
        self.must_review = True

    def catch_up(self, openvpn: Management, now: float) -> None:
        clients = openvpn.clients()
        answered_soon = {event.client_id for event in openvpn.events} | {each.event.client_id for each in self.waiting}
        for client in self.sessions.adopt(clients, now):
            if client.id not in answered_soon and client.user != "UNDEF":
                openvpn.restart_client(client.id, "try again")  # it would wait for a minute
        for client_id, session in self.sessions.open.items():
            if session.ending:
                openvpn.restart_client(client_id, session.entry.reason)  # the first command may have been lost
        self.must_review = True

    def serve(self, openvpn: Management, now: float) -> None:
        for event in openvpn.take_events():
            self.handle(openvpn, event, now)
        if self.must_review:
            self.end_outdated(openvpn)
        self.place_waiting(openvpn, now)

    def handle(self, openvpn: Management, event: Event, now: float) -> None:
        match event.kind:
            case "CONNECT" | "REAUTH":
                self.answer(openvpn, event, now)
            case "ESTABLISHED" if event.client_id in self.sessions.open:
                self.sessions.establish(event.client_id)
            case "ESTABLISHED":
                self.catch_up(openvpn, now)  # an OpenVPN that still has its former configuration does not ask
            case "DISCONNECT":
                self.waiting = [login for login in self.waiting if login.event.client_id != event.client_id]
                self.sessions.disconnect(event, now)
            case "REJECTED":
                # Anyone with a profile can make up a certificate, but not one that is on the CRL or from the CA.
                genuine = event.env["error"] in ("certificate revoked", "certificate has expired")
                subject = SUBJECT.match(event.env["subject"])
                user_id = subject[1] if genuine and subject else ""
                self.history.add_refusal(user_id, event.env["untrusted_ip"], event.env["error"], now)

    def answer(self, openvpn: Management, event: Event, now: float) -> None:
        try:
            self.check_user(event, now)
            token = self.check_code(event, now)
        except Refused as refused:
            self.refuse(openvpn, event, refused, now)
            return
        if event.client_id in self.sessions.open:
            openvpn.admit(event, [])
        else:
            self.waiting.append(Login(event, token, now))

    def check_user(self, event: Event, now: float) -> User:
        user = self.users.get(user_of(event))
        if user is None:
            raise Refused("user has no access", "Your access is switched off. Ask your administrator.")
        if user.has_expired(now):
            raise Refused("user expired", "Your access has expired. Ask your administrator.")
        if not user.accepts(event.env.get("tls_serial_0", "")):
            raise Refused("certificate revoked", "This profile was replaced. Ask your administrator for a new link.")
        return user

    def check_code(self, event: Event, now: float) -> str:
        if not self.access.require_totp:
            return ""
        user_id = user_of(event)
        return self.codes.check(user_id, self.access.secrets.get(user_id), event.env.get("password", ""), now)

    def refuse(self, openvpn: Management, event: Event, refused: Refused, now: float) -> None:
        openvpn.deny(event, refused.reason, refused.advice)
        self.history.add_refusal(user_of(event), event.env.get("untrusted_ip", ""), refused.reason, now)

    def place_waiting(self, openvpn: Management, now: float) -> None:
        still_waiting = []
        for login in self.waiting:
            try:
                user = self.check_user(login.event, now)
            except Refused as refused:
                self.refuse(openvpn, login.event, refused, now)
                continue
            if self.make_room(openvpn, user, login, now):
                self.admit(openvpn, user, login, now)
            else:
                still_waiting.append(login)
        self.waiting = still_waiting

    def make_room(self, openvpn: Management, user: User, login: Login, now: float) -> bool:
        """The newest login always gets in, since the session in its way is most often its own dead one."""
        rivals = self.sessions.of(user.id)
        if len(rivals) < len(user.devices):
            return True
        if self.counted_at < login.arrived or abs(now - self.counted_at) >= 1:
            self.sessions.count(openvpn.clients(), now)
            self.counted_at = now
        client_id = choose_to_evict(rivals, login.arrived, now)
        if client_id is None:
            return False
        session = rivals[client_id]
        session.ending = True
        session.evicted_at_bytes = session.entry.received
        session.entry.reason = "replaced by a new login"
        # A device that was told to reconnect would evict the next one, without end.
        openvpn.halt_client(client_id, "This profile has connected from another device.")
        return True

    def admit(self, openvpn: Management, user: User, login: Login, now: float) -> None:
        env = login.event.env
        taken = {session.entry.address for session in self.sessions.of(user.id).values()}
        device = next(device for device in user.devices if device.addresses[0] not in taken)
        options = list(device.options)
        if user.ipv6_placeholder and not routes_ipv6_without_address(env):
            options.append(user.ipv6_placeholder)
        if login.token:
            options.append(f'push "auth-token {login.token}"')
        openvpn.admit(login.event, options)
        entry = self.history.new_entry(user.id, env.get("untrusted_ip", ""), now)
        entry.address = device.addresses[0]
        session = Session(entry, env.get("tls_serial_0", ""), has_code=bool(login.token), heard_at=now)
        self.sessions.begin(login.event.client_id, session)
        if self.access.require_totp and not login.token:
            self.must_review = True  # it was judged before codes were required

    def end_outdated(self, openvpn: Management) -> None:
        for client_id, session in self.sessions.open.items():
            if reason := self.why_outdated(session):
                restart(openvpn, client_id, session, reason)
        self.must_review = False

    def end_all(self, openvpn: Management) -> None:
        """Comes before OpenVPN stops, since its own farewell makes some clients drop their token."""
        for client_id, session in self.sessions.open.items():
            restart(openvpn, client_id, session, STOPPED)
        openvpn.clients()  # its reply shows that OpenVPN has read the commands

    def why_outdated(self, session: Session) -> str:
        entry = session.entry
        if entry.user not in self.changed_at or not self.users[entry.user].accepts(session.serial):
            return "access ended"
        if self.access.require_totp and not session.has_code:
            return "a code is required now"
        has_address = any(device.addresses[0] == entry.address for device in self.users[entry.user].devices)
        if entry.began <= self.changed_at[entry.user] or not has_address:
            return "access changed"
        return ""


def restart(openvpn: Management, client_id: str, session: Session, reason: str) -> None:
    if not session.ending:
        openvpn.restart_client(client_id, reason)
        session.ending = True
        session.entry.reason = reason


def user_of(event: Event) -> str:
    return event.env.get("common_name", "")


def routes_ipv6_without_address(env: dict[str, str]) -> bool:
    """The openvpn program on Linux does, and exits if it is given an address while IPv6 is off."""
    is_program = env.get("IV_GUI_VER") == PROFILE_MARK and env.get("IV_VER", "").startswith("2.")
    return is_program and env.get("IV_PLAT") == "linux"


def choose_to_evict(rivals: dict[str, Session], arrived: float, now: float) -> str | None:
    """Prefers a dead session to the oldest. Returns None while it cannot tell yet whether one is dead."""
    quietest = min(rivals, key=lambda client_id: rivals[client_id].heard_at)
    heard_at = rivals[quietest].heard_at
    if len(rivals) == 1 or now - heard_at > SILENT_SECONDS:
        return quietest
    if heard_at > arrived:
        return min(rivals, key=lambda client_id: rivals[client_id].entry.began)
    return None
