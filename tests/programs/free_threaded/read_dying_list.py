"""A thread reads a list that another replaces. A destroyed list is not freed, but goes to a free list."""

import threading

import holder

maker = threading.Thread(target=holder.replace, args=(list,))
maker.start()
maker.join()

reader = threading.Thread(target=holder.get)
reader.start()
holder.replace(object)
reader.join()
