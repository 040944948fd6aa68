"""A minimal Debian root that stands in for a container image."""

import shutil
import socket
from pathlib import Path

from support.daemon import ROOT, Daemon
from support.shipped import output

PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Runs in a mount namespace of its own, so its mounts go when the command ends.
_ENTER = """
set -eu
root=$1 access=$2 volume=$3 user=$4
shift 4
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
[ -z "$volume" ] || mount --bind "$volume" "$root/run/udfmetrics"
mount -o "remount,bind,$access" "$root"
exec chroot --userspec="$user" "$root" env -i "$@"
"""


class BareRoot:
    def __init__(self, path):
        self.path = Path(path)
        self.variables = {"PATH": PATH}

    @classmethod
    def bootstrap(cls, path):
        """Of this machine's release, for which the packages were built."""
        release = output(". /etc/os-release && echo $VERSION_CODENAME", shell=True).strip()
        output("debootstrap", "--variant=minbase", release, path)
        (path / "etc/hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        for folder in ("dist", "examples", "scripts"):
            shutil.copytree(ROOT / folder, path / "mnt" / folder)
        return cls(path)

    def copy(self, path):
        output("cp", "--archive", self.path, path)
        return BareRoot(path)

    def command(self, *command, user="0:0", access="rw", volume=""):
        """`access` is the root's, and `volume` becomes its /run/udfmetrics."""
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        enter = ["unshare", "--mount", "sh", "-c", _ENTER, "-", self.path, access, volume, user]
        return [*enter, *variables, *command]

    def run(self, script, **options):
        return output(*self.command("sh", "-ec", script, **options))


class DaemonInRoot(Daemon):
    def __init__(self, directory, command):
        super().__init__(directory)
        self._command = command

    def command(self):
        return [*self._command, *(f"-D{key}={value}" for key, value in self.settings.items())]
