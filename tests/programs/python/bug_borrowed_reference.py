# expect: use-after-free
# extension: careless.c
"""One thread empties the list while another holds a borrowed reference to its item."""

import threading

import careless


class Item:
    pass


items = [Item()]
reader = threading.Thread(target=careless.describe_first, args=(items,))
reader.start()
items.clear()
reader.join()
