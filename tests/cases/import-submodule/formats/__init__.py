from formats.table import row


def dump(settings):
    return "\n".join(row(name, value) for name, value in settings.items())
