"""An execute node with no HTCondor: this process is the startd, and a shell stands in for each starter.

The real condor-node and wrappers run under them. The wrappers only poll, and never as root.
"""

import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

NOBODY = 65534
RULES = "PREEMPT WANT_HOLD WANT_HOLD_REASON MaxJobRetirementTime".split()


class MadeUpNode:
    def __init__(self, build: Path, folder: Path) -> None:
        self.folder = folder
        self.socket, self.reports = folder / "node/socket", folder / "reports"
        self.ads: list[dict[str, str]] = []
        self.starters: list[subprocess.Popen[bytes]] = []
        self.programs = folder / "libexec/cgleash"
        shutil.copytree(build / "libexec/cgleash", self.programs)
        self.workload = shutil.copy(build / "bin/workload", folder)
        (folder / "etc/cgleash").mkdir(parents=True)
        (folder / "etc/cgleash/cgleash.conf").write_text(f"enforce = poll\nreport-dir = {self.reports}\n")
        folder.chmod(0o755)
        for shared in self.socket.parent, self.reports:
            shared.mkdir()
            shared.chmod(0o1777)
        self.start_node()

    def start_node(self) -> None:
        self.socket.unlink(missing_ok=True)
        command = [self.programs / "condor-node", self.socket, self.socket.with_name("running")]
        self.node = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        threading.Thread(target=self._read_ads, daemon=True).start()
        while not self.socket.exists() and self.node.poll() is None:
            time.sleep(0.01)

    def _read_ads(self) -> None:
        ad: dict[str, str] = {}
        assert self.node.stdout
        with self.node.stdout as lines:
            for line in lines:
                if line.startswith("-"):
                    self.ads.append(ad)
                    ad = {}
                else:
                    name, value = line.rstrip("\n").split(" = ", 1)
                    ad[name] = value

    def start_job(self, slot: int, *command: str, holds: bool = True) -> subprocess.Popen[bytes]:
        """Returns its starter, which ends with the wrapper's status. The slot has 64 MiB."""
        scratch = self.folder / f"dir_{len(self.starters)}"
        scratch.mkdir()
        scratch.chmod(0o777)
        rules = "".join(f"{name} = CgleashHoldAt > JobStart\n" for name in RULES) * holds
        (scratch / "machine").write_text(f'Memory = 64\nCgleashNodeSocket = "{self.socket}"\n{rules}')
        (scratch / "job").write_text(f'ClusterId = {slot}\nGlobalJobId = "{scratch.name}"\nOwner = "owner"\n')
        unprivileged = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups" * (os.geteuid() == 0)
        # At SIGUSR1 it passes on the startd's hold, as a starter does.
        script = f"""shift; {unprivileged} {self.programs}/condor-wrapper "$@" & echo $! >wrapper
            trap 'kill $!; wait $!; exit' USR1; wait $!"""
        variables = {"_CONDOR_JOB_AD": f"{scratch}/job", "_CONDOR_MACHINE_AD": f"{scratch}/machine"}
        words = ["condor_starter", "-c", script, "-a", f"slot{slot}", *command]
        with (scratch / "err").open("w") as errors:
            self.starters.append(
                subprocess.Popen(words, executable="/bin/sh", cwd=scratch, env=variables, stderr=errors))
        return self.starters[-1]

    def stop(self) -> None:
        self.node.terminate()
        self.node.wait()
        # A wrapper that has asked for a hold needs a signal, even if its job is over.
        for starter in self.starters:
            starter.send_signal(signal.SIGUSR1)
        for starter in self.starters:
            starter.wait()
