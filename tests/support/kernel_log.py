"""Whom the guest's kernel has killed for memory."""

import os
import re


class KernelLog:
    """From now on."""

    def __init__(self):
        self._fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self._fd, 0, os.SEEK_END)
        self._killed = set()

    def close(self):
        os.close(self._fd)

    def killed(self):
        """The kernel limits the rate of its other lines about a kill, but not of this one."""
        try:
            while True:
                self._killed.update(map(int, re.findall(rb"Killed process (\d+)", os.read(self._fd, 8192))))
        except BlockingIOError:
            return self._killed
