"""Run the demo and some tests on Windows' Python, under Wine. Arguments go to pytest.

What it installs is kept in .tools/wine, so that only the first run takes long.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".tools" / "wine"
PYTHON_VERSION = "3.11"  # later ones ask WMI for the platform, which crashes Wine 8
PYTHON = HOME / "python" / "python.exe"
COMPILER = "x86_64-w64-mingw32-gcc"
PROGRAMS = {
    "wine": "Debian's wine and wine64",
    COMPILER: "Debian's gcc-mingw-w64-x86-64-win32",
    "micromamba": "micromamba",
}
TEST_TOOLS = ["hypothesis", "mcp", "pip", "pytest", "pytest-timeout", "trustme", "uv"]
TESTS = [
    "tests/test_windows.py",
    "tests/test_transport.py",
    "tests/test_several_guards.py",
    "packages/fourgate-proxy/tests/test_pipes.py",
    "packages/fourgate-proxy/tests/test_client.py",
    "packages/fourgate-proxy/tests/test_log_rotation.py",
    "packages/fourgate-proxy/tests/pins/test_files.py",
    "packages/fourgate-verify/tests/test_command.py",
    "packages/fourgate/tests/test_wiring.py",
    "packages/fourgate/tests/test_wiring_places.py",
    "packages/fourgate/tests/test_wiring_sign_in.py",
]
LEFT_OUT = ["-k", "not git_sees"]  # there is no git for Windows here
PYTEST = [PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--timeout", "300"]

# Rust programs, such as pydantic's core, need this function, which Wine 8 lacks.
PROCESS_PRNG = """
int __stdcall SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *to, unsigned long long size) {
    return SystemFunction036(to, size) & 1;
}
"""

WINE_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LANG": "C.UTF-8",
    "HOME": str(HOME),
    "WINEPREFIX": str(HOME / "prefix"),
    "WINEPATH": f"Z:{PYTHON.parent};Z:{PYTHON.parent}/Library/bin;Z:{PYTHON.parent}/Scripts",
    "WINEDEBUG": "-all",
    # Otherwise Wine offers to download .NET and a browser engine, and adds entries to the menus.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
}


def run(*command: str | Path, **options) -> None:
    subprocess.run(command, cwd=ROOT, check=True, **options)


def wine(*command: str | Path) -> None:
    # Python cannot start under Wine unless its standard streams are pipes or a terminal.
    with subprocess.Popen(
        # With random addresses, a new process sometimes finds a page taken that Windows fixes.
        ["setarch", "--addr-no-randomize", "wine", *command],
        cwd=ROOT,
        env=WINE_ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        process.stdin.close()
        for line in process.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    if process.returncode:
        sys.exit(process.returncode)


def install_windows() -> None:
    """A Wine prefix that says it is Windows 10, and conda-forge's Python for Windows."""
    if (finished := HOME / ".installed").exists():
        return
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir(parents=True)
    where = ["--platform", "win-64", "--prefix", PYTHON.parent]
    channel = ["--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "-qy", *where, *channel, f"python={PYTHON_VERSION}")
    wine("winecfg", "-v", "win10")
    library = HOME / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        source = PROCESS_PRNG.encode()
        run(COMPILER, "-shared", "-o", library, "-x", "c", "-", "-ladvapi32", input=source)
    finished.touch()


def install_fourgate(scratch: Path) -> None:
    uv, requirements = find_uv_bin(), scratch / "requirements.txt"
    run(uv, "export", "-q", "--no-dev", "--no-emit-workspace", "--no-hashes", "-o", requirements)
    platform = ["--python-platform", "windows", "--python-version", PYTHON_VERSION]
    target = ["--target", PYTHON.parent / "Lib" / "site-packages"]
    run(uv, "pip", "install", "-q", *platform, *target, "-r", requirements, *TEST_TOOLS)
    run(uv, "build", "-q", "--all-packages", "--wheel", "--out-dir", scratch)
    # Windows' own pip installs them, so that there is a fourgate.exe.
    pip = [PYTHON, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--force-reinstall"]
    wine(*pip, *(f"Z:{wheel}" for wheel in scratch.glob("*.whl")))


def main() -> None:
    if missing := [package for name, package in PROGRAMS.items() if not shutil.which(name)]:
        sys.exit(f"Install these first: {'; '.join(missing)}.")
    try:
        install_windows()
        with tempfile.TemporaryDirectory() as scratch:
            install_fourgate(Path(scratch))
            wine(PYTHON.parent / "Scripts" / "fourgate.exe", "demo", "--out", f"Z:{scratch}/demo")
        if sys.argv[1:]:
            wine(*PYTEST, *sys.argv[1:])
        else:
            # A process for each file, since Wine's heap stays slow once it has held large frames.
            with ThreadPoolExecutor(2) as pool:
                runs = [pool.submit(wine, *PYTEST, *LEFT_OUT, file) for file in TESTS]
            for each in runs:
                each.result()
    finally:
        # It ends the programs of this prefix alone.
        subprocess.run(["wineserver", "--kill"], env=WINE_ENVIRONMENT, check=False)


if __name__ == "__main__":
    main()
