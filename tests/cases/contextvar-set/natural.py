"""Request handling with context variables; an abandoned span clears its variable when finalized."""

import contextvars

request_id = contextvars.ContextVar("request_id")
user = contextvars.ContextVar("user")
active_span = contextvars.ContextVar("active_span")


class Span:
    def __init__(self, name):
        self.name = name
        self.root = self  # a top-level span is its own root
        active_span.set([name])

    def __del__(self):
        active_span.set([])


def handle(n):
    request_id.set({"id": n})
    Span("request-%d" % n)
    user.set({"name": "user-%d" % n})
    assert request_id.get() == {"id": n}
    assert user.get() == {"name": "user-%d" % n}


def main():
    for n in range(40):
        handle(n)


if __name__ == "__main__":
    main()
