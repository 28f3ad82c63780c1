"""Makes OpenSSH's programs use the session's ~/.ssh.

They ignore `HOME`, and look the home folder up in the account database. So a session's `PATH`
starts with small scripts that run this file, which adds options and then runs the real program.
As a script it can import only the standard library.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zlib
from getopt import GetoptError, getopt
from pathlib import Path

PROGRAMS = ("ssh", "scp", "sftp", "ssh-keygen")
_SSH_OPTIONS = "1246ab:c:e:fgi:kl:m:no:p:qstvxyAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XY"
_KEYGEN_OPTIONS = "ABHKLQUXceghiklopquvyC:D:E:F:I:M:N:O:P:R:V:Y:Z:a:b:f:m:n:r:s:t:w:z:"
_KEYS = ("rsa", "ecdsa", "ecdsa_sk", "ed25519", "ed25519_sk", "dsa")
_PATH_SETTING = re.compile(
    r"^\s*(?:IdentityFile|IdentityAgent|CertificateFile|UserKnownHostsFile|ControlPath)\b.*",
    re.IGNORECASE | re.MULTILINE,
)
_ACCOUNT_HOME = re.compile(r'(?<=[\s="])(?:~|%d)(?=/)')


def install_wrappers(folder: Path) -> None:
    """Wraps the programs that are installed. Call it before each command, in case of a cleaner."""
    done = folder / ".complete"
    if done.exists():
        return
    folder.mkdir(exist_ok=True)
    for name in PROGRAMS:
        if real := shutil.which(name):
            command = shlex.join([sys.executable, "-IS", __file__, real, str(folder)])
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)
    done.touch()


def _for_ssh(arguments: list[str], ssh_folder: Path) -> list[str]:
    options, rest = getopt(arguments, _SSH_OPTIONS)
    if rest and "--" not in arguments[: -len(rest)]:  # options may also follow the host
        later, command = getopt(rest[1:], _SSH_OPTIONS)
        options, rest = options + later, [rest[0], *command]
    rewritten = []
    for option, value in options:
        if option in ("-i", "-S"):
            value = os.path.expanduser(value)  # noqa: PTH111 (`ssh` reports an unknown user)
        if option != "-F":
            rewritten += (
                [option, _in_session(value)] if f"{option[1]}:" in _SSH_OPTIONS else [option]
            )
    given = dict(options).get("-F")
    if given == "none" or not (given or (ssh_folder / "config").exists()):
        given = os.devnull
    config = _in_session(os.fsdecode(Path(given or ssh_folder / "config").read_bytes()))
    names_a_key = re.search(r"(?im)^(-i$|\s*IdentityFile\b)", "\n".join(rewritten))
    config += _defaults(ssh_folder, with_keys=not names_a_key)
    return ["-F", _save(config, ssh_folder.parent / ".cache"), *rewritten, "--", *rest]


def _in_session(settings: str) -> str:
    return _PATH_SETTING.sub(lambda line: _ACCOUNT_HOME.sub("${HOME}", line[0]), settings)


def _defaults(ssh_folder: Path, *, with_keys: bool) -> str:
    """They come last, since `ssh` takes the first value that it finds for a setting."""
    lines = ["", "Host *", "UserKnownHostsFile ${HOME}/.ssh/known_hosts"]
    if with_keys:
        keys = [f"${{HOME}}/.ssh/id_{key}" for key in _KEYS if (ssh_folder / f"id_{key}").exists()]
        lines += [f"IdentityFile {key}" for key in keys or ["none"]]
    return "\n".join([*lines, ""])


def _save(config: str, folder: Path) -> str:
    """A lasting file, since `ssh` passes its path on to the `ssh` for a jump host."""
    folder.mkdir(exist_ok=True)
    data = os.fsencode(config)
    draft = folder / f"ssh-config-draft-{os.getpid()}"
    draft.write_bytes(data)
    return str(draft.replace(folder / f"ssh-config-{zlib.crc32(data):08x}"))


def _for_keygen(real: str, arguments: list[str], ssh_folder: Path) -> list[str]:
    options = {option[1]: value for option, value in getopt(arguments, _KEYGEN_OPTIONS)[0]}
    if options.keys() & set("fADKMQYkrs"):  # a file is given, or none in ~/.ssh is used
        return arguments
    if options.keys() & set("FHR"):
        return ["-f", str(ssh_folder / "known_hosts"), *arguments]
    default = ssh_folder / f"id_{(options.get('t') or _default_key_type(real)).replace('-', '_')}"
    question = "the key is" if options.keys() & set("BLXceilpy") else "to save the key"
    print(f"Enter file in which {question} ({default}): ", end="", flush=True)
    # Unbuffered, so that the answers to later questions are left for the real program.
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        if not (answer := stdin.readline()):
            sys.exit(1)
    return ["-f", os.fsdecode(answer.rstrip(b"\n")) or str(default), *arguments]


def _default_key_type(real: str) -> str:
    """It depends on the version. Without input, the program asks for a file name and gives up."""
    asked = subprocess.run([real], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    named = re.search(r"/id_(\w+)\)", asked.stdout)
    return named[1] if named else "ed25519"


def _main(real: str, wrappers: str, *given: str) -> None:
    import signal

    name, arguments = Path(real).name, list(given)
    try:
        if not os.environ.get("HOME"):
            sys.exit(f"{name}: HOME is not set.")
        ssh_folder = Path.home() / ".ssh"
        ssh_folder.mkdir(mode=0o700, exist_ok=True)
        if name == "ssh":
            arguments = _for_ssh(arguments, ssh_folder)
        elif name == "ssh-keygen":
            arguments = _for_keygen(real, arguments, ssh_folder)
        else:
            arguments = ["-S", f"{wrappers}/ssh", *arguments]
    except (GetoptError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(255)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
        signal.signal(number, signal.SIG_DFL)
    os.execv(real, [real, *arguments])


if __name__ == "__main__":
    _main(*sys.argv[1:])
