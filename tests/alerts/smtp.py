"""An SMTP server on loopback: smtp.py starttls|implicit|none CERTIFICATE KEY.

It prints its port, then each mail as a line of JSON, as Python's own parser reads it.
Like a strict relay, it wants a full host name in EHLO. It does not know the recipient `gone`.
With TLS it takes mail only from the user `restante` with the password `mail-secret`.
"""

import asyncio
import email
import email.policy
import json
import re
import ssl
import sys
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, Session


class Printer:
    async def handle_RCPT(self, server: SMTP, session: Session, envelope: Envelope, to: str, options: Any) -> str:
        if not re.fullmatch(r"([\w-]+\.)+[A-Za-z][\w-]*", session.host_name or ""):
            return "504 5.5.2 Helo command rejected: need fully-qualified hostname"
        if to.startswith("gone@"):
            return "550 5.1.1 User unknown"
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        mail: Any = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        headers = {name: str(value) for name, value in mail.items()}
        print(json.dumps({"to": envelope.rcpt_tos, "headers": headers, "body": mail.get_content()}), flush=True)
        return "250 OK"


def authenticate(server: SMTP, session: Session, envelope: Envelope, mechanism: str, given: Any) -> AuthResult:
    return AuthResult(success=(given.login, given.password) == (b"restante", b"mail-secret"), handled=False)


async def serve(mode: str, certificate: str, key: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    starttls = mode == "starttls"

    def session() -> SMTP:
        return SMTP(
            Printer(),
            hostname="localhost",
            tls_context=tls if starttls else None,
            require_starttls=starttls,
            auth_required=mode != "none",
            auth_require_tls=starttls,
            authenticator=authenticate,
        )

    loop = asyncio.get_running_loop()
    server = await loop.create_server(session, "127.0.0.1", 0, ssl=tls if mode == "implicit" else None)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(serve(*sys.argv[1:]))
