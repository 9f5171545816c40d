def row(name, value):
    return "%s = %s" % (name, value)
