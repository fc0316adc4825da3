"""Gives gdb the command tutti-queues. Load it with: source PREFIX/lib/tutti-gdb.py"""

import ctypes as c
import os

import gdb

# The library beside this script is used, and never one that the process or a core file names.
TUTTI_LIBRARY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libtutti_mqd.so")


class TuttiQueues(gdb.Command):
    """Print the message queues of this MPI process or core file, by communicator."""

    OK, FAILED = 0, 1
    QUEUES = ("sending", "posted", "unexpected")
    STATES = ("", ", matched", ", complete")

    class Communicator(c.Structure):
        _fields_ = [("id", c.c_ulong), ("rank", c.c_long), ("size", c.c_long), ("name", c.c_char * 64)]

    class Operation(c.Structure):
        _fields_ = [
            ("status", c.c_int), ("rank", c.c_long), ("world_rank", c.c_long), ("any_tag", c.c_int),
            ("tag", c.c_long), ("length", c.c_long), ("system_buffer", c.c_int), ("buffer", c.c_ulong),
            ("actual", c.c_long * 4), ("text", c.c_char * 320),
        ]

    def __init__(self):
        super().__init__("tutti-queues", gdb.COMMAND_DATA)
        self.library = c.CDLL(TUTTI_LIBRARY)
        self.library.mqs_dll_error_string.restype = c.c_char_p
        self.info = {}
        libc, word, function = c.CDLL(None), c.c_void_p, c.CFUNCTYPE
        put, get = function(None, word, word)(self.info.__setitem__), function(word, word)(self.info.get)
        self.callbacks = (
            (libc.malloc, libc.free, None, None, put, get, put, get),
            (None, None, function(c.c_int, word, c.c_char_p, c.POINTER(c.c_ulong))(self.find_symbol), None, None, None),
            (None, function(word, word)(lambda _: self.image.value), function(c.c_int, word, c.c_ulong, c.c_int, word)(self.fetch),
             function(None, word, word, word, c.c_int)(lambda _, source, out, size: c.memmove(out, source, size))),
        )
        self.tables = [(word * len(table))(*(c.cast(f, word) for f in table)) for table in self.callbacks]
        self.image, self.process = word(1), word(2)
        self.library.mqs_setup_basic_callbacks(self.tables[0])

    def find_symbol(self, _, name, out):
        try:
            address = gdb.execute("with language c -- output/x (unsigned long)&" + name.decode(), to_string=True)
        except gdb.error:
            return self.FAILED
        out[0] = int(address.split()[-1], 16)
        return self.OK

    def fetch(self, _, address, size, out):
        try:
            c.memmove(out, bytes(gdb.selected_inferior().read_memory(address, size)), size)
        except gdb.error:
            return self.FAILED
        return self.OK

    def check(self, result):
        if result != self.OK:
            raise gdb.GdbError(self.library.mqs_dll_error_string(result).decode())

    def invoke(self, arguments, from_tty):
        library, comm = self.library, self.Communicator()
        self.check(library.mqs_setup_image(self.image, self.tables[1]))
        self.check(library.mqs_setup_process(self.process, self.tables[2]))
        try:
            self.check(library.mqs_update_communicator_list(self.process))
            library.mqs_setup_communicator_iterator(self.process)
            while library.mqs_get_communicator(self.process, c.byref(comm)) == self.OK:
                name = "".join(letter if letter.isprintable() else "?" for letter in comm.name.decode(errors="replace"))
                print(f"{name}: rank {comm.rank} of {comm.size}")
                for queue in range(len(self.QUEUES)):
                    self.print_queue(queue)
                library.mqs_next_communicator(self.process)
        finally:
            library.mqs_destroy_process_info(c.c_void_p(self.info.pop(self.process.value)))
            library.mqs_destroy_image_info(c.c_void_p(self.info.pop(self.image.value)))

    def print_queue(self, queue):
        op = self.Operation()
        self.check(self.library.mqs_setup_operation_iterator(self.process, queue))
        while self.library.mqs_next_operation(self.process, c.byref(op)) == self.OK:
            peer = "any rank" if op.rank < 0 else f"rank {op.rank}"
            if op.world_rank not in (op.rank, -1):
                peer += f" (world rank {op.world_rank})"
            tag = "any tag" if op.any_tag else f"tag {op.tag}"
            place = "" if op.system_buffer else f" at {op.buffer:#x}"
            print(f"  {self.QUEUES[queue]:10}  {op.length} bytes {'from' if queue else 'to'} {peer} with {tag}{place}{self.STATES[op.status]}")


TuttiQueues()
