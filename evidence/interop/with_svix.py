"""Every supported operation through PyPI's `svix` 2.x. `with_svix.js` plays the same story.

It prints how many of the SDK's methods it called.
"""

import base64
import os
import threading
import time
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from svix import api
from svix.api.errors.http_error import HttpError
from svix.api.errors.http_validation_error import HTTPValidationError
from svix.api.message import message_in_raw
from svix.webhooks import Webhook, WebhookVerificationError

APP, PAID, LOST = "pypi-shop", "pypi.paid", "pypi.lost"
calls, called = [], set()


class Target(BaseHTTPRequestHandler):
    status = 200

    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), Target.status
        calls.append(({name.lower(): value for name, value in self.headers.items()}, body))
        self.send_response(status)
        self.send_header("content-length", "4")
        self.end_headers()
        self.wfile.write(b"seen")

    def log_message(self, *_):
        pass


class Noting:
    def __init__(self, group):
        self.group = group

    def __getattr__(self, method):
        called.add((type(self.group), method))
        return getattr(self.group, method)


def client(token):
    return api.Svix(token, api.SvixOptions(server_url=os.environ["URL"]))


def same(got, expected):
    assert got == expected, f"{got!r} is not {expected!r}"


def refused(status, method, *arguments):
    try:
        method(*arguments)
    except (HttpError, HTTPValidationError) as error:
        return same(error.status_code, status)
    raise AssertionError(f"{method} was not refused")


def eventually(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def call(number):
    return eventually(lambda: calls[number - 1 : number])[0]


def new_secret():
    return "whsec_" + base64.b64encode(os.urandom(24)).decode()


def verifies(secret, got):
    """Whether the SDK's verifier takes the call, given only the three `svix-*` headers."""
    own = {name: value for name, value in got[0].items() if name.startswith("svix-")}
    same(len(own), 3)
    try:
        Webhook(secret).verify(got[1], own)
    except WebhookVerificationError:
        return False
    return True


def ids(page):
    return [getattr(row, "id", None) or row.name for row in page.data]


def both_ways(method, arguments, options, **filters):
    """Pages to the end two rows at a time, and back again. It answers with the rows' ids."""

    def read(iterator):
        return method(*arguments, options(limit=2, iterator=iterator, **filters))

    forwards = ids(page := read(None))
    while not page.done:
        forwards += ids(page := read(page.iterator))
    same(page.iterator, forwards[-1])
    backwards = ids(page)
    backwards[:0] = ids(page := read(page.prev_iterator))
    while not page.done:
        backwards[:0] = ids(page := read(page.prev_iterator))
    same(backwards, forwards)
    return forwards


server = ThreadingHTTPServer(("127.0.0.1", 0), Target)
threading.Thread(target=server.serve_forever, daemon=True).start()
url, sdk = f"http://127.0.0.1:{server.server_port}/events", client(os.environ["TOKEN"])
application, event_type, endpoint = map(Noting, (sdk.application, sdk.event_type, sdk.endpoint))
message, attempt, auth = map(Noting, (sdk.message, sdk.message_attempt, sdk.authentication))
Noting(sdk.health).get()

# Applications.
shop, once = api.ApplicationIn(name="Shop", uid=APP), api.ApplicationCreateOptions(idempotency_key="pypi-app")
app = application.create(shop, once)
same(application.create(shop, once), app)
refused(409, application.create, shop)
same(application.get_or_create(shop), app)
same(application.patch(APP, api.ApplicationPatch(metadata={"plan": "gold"})).metadata, {"plan": "gold"})
same(application.upsert(app.id, api.ApplicationIn(name="Shop 2", uid=APP)).metadata, {})
same(application.get(APP).name, "Shop 2")
apps = [app.id] + [application.create(api.ApplicationIn(name=name)).id for name in "abcd"]
same(both_ways(application.list, [], api.ApplicationListOptions, order=api.Ordering.DESCENDING)[:5], apps[::-1])
application.delete(apps[4])
refused(404, application.get, apps[4])

# Event types.
schemas = {"1": {"type": "object", "examples": [{"order": 0}]}}
event_type.create(api.EventTypeIn(name=PAID, description="Paid", schemas=schemas))
refused(409, event_type.create, api.EventTypeIn(name=PAID, description="Again"))
for name in LOST, "pypi.a", "pypi.b":
    event_type.upsert(name, api.EventTypeUpsertIn(description=name))
same(event_type.patch(PAID, api.EventTypePatch(deprecated=True)).deprecated, True)
same(event_type.get(PAID).schemas, schemas)
same(both_ways(event_type.list, [], api.EventTypeListOptions)[-4:], ["pypi.a", "pypi.b", LOST, PAID])
event_type.delete("pypi.a")
event_type.delete("pypi.b", api.EventTypeDeleteOptions(expunge=True))
same(ids(event_type.list(api.EventTypeListOptions(include_archived=True)))[-3:], ["pypi.a", LOST, PAID])

# Endpoints.
secret, fields = new_secret(), {"url": url, "uid": "main", "event_types": [PAID, LOST]}
main = endpoint.create(APP, api.EndpointIn(**fields, secret=secret, throttle_rate=500, headers={"x-a": "1"}))
same((main.event_types, main.throttle_rate), ([PAID, LOST], 500))
refused(422, endpoint.create, APP, api.EndpointIn(url=url, event_types=["pypi.a"]))
same(endpoint.patch(APP, "main", api.EndpointPatch(description="Main")).throttle_rate, 500)
same(endpoint.upsert(APP, main.id, api.EndpointUpsertIn(**fields)).throttle_rate, None)
same(endpoint.get(APP, "main").id, main.id)
endpoints = [main.id] + [endpoint.create(APP, api.EndpointIn(url=url, disabled=True)).id for _ in range(4)]
same(both_ways(endpoint.list, [APP], api.EndpointListOptions, order=api.Ordering.ASCENDING), endpoints)
endpoint.delete(APP, endpoints[4])
endpoint.set_headers(APP, "main", api.EndpointHeadersIn(headers={"x-a": "2", "x-b": "3", "authorization": "Bearer t"}))
endpoint.patch_headers(APP, "main", api.EndpointHeadersPatchIn(headers={"x-c": "4"}, delete_headers=["x-b"]))
headers = endpoint.get_headers(APP, "main")
same((headers.headers, list(headers.sensitive)), ({"x-a": "2", "x-c": "4"}, ["authorization"]))
same(endpoint.get_secret(APP, "main").key, secret)

# Messages, and real deliveries.
sent, content = [], api.MessageGetOptions(with_content=True)
for order in range(1, 6):
    body = api.MessageIn(event_type=PAID, event_id=f"order.{order}", channels=["eu"], payload={"order": order})
    options = api.MessageCreateOptions(idempotency_key=f"pypi-{order}", with_content=True)
    sent.insert(0, message.create(APP, body, options))
    same(message.create(APP, body, options), sent[0])
    got = call(order)
    same((verifies(secret, got), verifies(new_secret(), got)), (True, False))
    same((got[0]["svix-id"], got[0]["x-c"], got[1]), (sent[0].id, "4", b'{"order":%d}' % order))
refused(409, message.create, APP, api.MessageIn(event_type=PAID, event_id="order.1", payload={}))
later = datetime.now(timezone.utc) + timedelta(hours=1)
refused(422, message.create, APP, api.MessageIn(event_type=PAID, payload={}, deliver_at=later))
same(message.get(APP, "order.5", content), sent[0])
messages = [it.id for it in sent]
same(both_ways(message.list, [APP], api.MessageListOptions, channel="eu", event_types=[PAID, LOST]), messages)
same(ids(message.list(APP, api.MessageListOptions(after=sent[3].timestamp, limit=2))), messages[1:3])
same(ids(message.list(APP, api.MessageListOptions(before=sent[2].timestamp))), messages[3:])


# Attempts.
def attempts(message_id, count):
    options = api.MessageAttemptListByMsgOptions(endpoint_id="main", with_content=True)
    return eventually(lambda: len(found := attempt.list_by_msg(APP, message_id, options).data) == count and found)


for message_id in messages:
    attempts(message_id, 1)
attempted = api.MessageAttemptListAttemptedMessagesOptions
same(both_ways(attempt.list_attempted_messages, [APP, "main"], attempted), messages)
attempt.resend(APP, messages[0], "main")
same(call(6)[0]["svix-id"], messages[0])
manual, scheduled = attempts(messages[0], 2)
same((manual.trigger_type, scheduled.trigger_type, manual.url, manual.response), (1, 0, url, "seen"))
same(len(both_ways(attempt.list_by_endpoint, [APP, "main"], api.MessageAttemptListByEndpointOptions)), 6)
attempt.expunge_content(APP, messages[0], manual.id)
same(attempt.get(APP, messages[0], manual.id).response, "EXPUNGED")
destinations = attempt.list_attempted_destinations(APP, messages[0]).data
same([(it.id, it.status_text) for it in destinations], [(main.id, "success")])
message.expunge_content(APP, messages[1])
same(message.get(APP, messages[1], content).payload, {"expired": True})
refused(400, attempt.resend, APP, messages[1], "main")

# An outage, and recovery.
Target.status = 500
lost = message.create(APP, message_in_raw(LOST, "a,b", "text/csv"))
same((attempts(lost.id, 1)[0].response_status_code, call(7)[0]["content-type"]), (500, "text/csv"))
same(ids(attempt.list_attempted_messages(APP, "main", attempted(status=api.MessageStatus.FAIL))), [lost.id])
errors = api.MessageAttemptListByEndpointOptions(status_code_class=api.StatusCodeClass(500))
same(len(attempt.list_by_endpoint(APP, "main", errors).data), 1)
Target.status = 200
same(endpoint.recover(APP, "main", api.RecoverIn(since=sent[4].timestamp)).task, "endpoint.recover")
same((attempts(lost.id, 2)[0].status_text, call(8)[1]), ("success", b"a,b"))
stats = endpoint.get_stats(APP, "main")
same((stats.success, stats.fail), (7, 1))

# Rotation.
key, last = endpoint.rotate_secret(APP, "main", api.EndpointSecretRotateIn()).key, new_secret()
endpoint.send_example(APP, "main", api.EventExampleIn(event_type=PAID))
same((verifies(secret, call(9)), verifies(key, call(9)), call(9)[1]), (True, True, b'{"order":0}'))
endpoint.rotate_secret(APP, "main", api.EndpointSecretRotateIn(key=last, grace_period_seconds=0))
message.create(APP, api.MessageIn(event_type=PAID, payload={}))
same([verifies(one, call(10)) for one in (secret, key, last)], [False, False, True])

# An application's token.
customer = client(auth.app_portal_access(APP, api.AppPortalAccessIn(expiry=3600)).token)
viewer = client(auth.app_portal_access(APP, api.AppPortalAccessIn(read_only=True)).token)
same(customer.endpoint.get_secret(APP, "main").key, last)
same(viewer.endpoint.get(APP, "main").id, main.id)
refused(403, viewer.endpoint.get_secret, APP, "main")
refused(403, viewer.endpoint.delete, APP, "main")
refused(403, customer.message.create, APP, api.MessageIn(event_type=PAID, payload={}))
refused(404, customer.endpoint.list, apps[1])
auth.expire_all(APP, api.ApplicationTokenExpireIn())
refused(401, customer.endpoint.list, APP)

refused(501, sdk.authentication.logout)
same(len(calls), 10)
print(len(called))
