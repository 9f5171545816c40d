"""One thread reads the extension's value while another replaces it."""

import threading

import holder


class Label:
    text = "label"


def read() -> None:
    for _ in range(3):
        assert holder.get().text == "label"


holder.replace(Label)
reader = threading.Thread(target=read)
reader.start()
for _ in range(3):
    holder.replace(Label)
reader.join()
