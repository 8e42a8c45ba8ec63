"""Schemathesis sends one Idempotency-Key with many bodies, which the API rightly refuses."""

from uuid import uuid4

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    """Gives each valid request a key of its own. An invalid one stays as it is, to be refused."""
    if case.meta and case.meta.generation.mode.is_positive and "Idempotency-Key" in (case.headers or {}):
        case.headers["Idempotency-Key"] = uuid4().hex
