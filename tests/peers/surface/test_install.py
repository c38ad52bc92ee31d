"""What a C programmer or a system gets: the installed tree and the Debian package, used outside the checkout."""

import os
import re
import shutil
import subprocess

import pytest


def call(*command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.glob("lib*/**/librefold.so"))


def test_the_library_neither_prints_nor_exits(library):
    imported = set(re.findall(r"^\w+", call("nm", "--dynamic", "--undefined-only", "--just-symbols", library), re.M))
    assert "malloc" in imported
    assert not imported & {"exit", "abort", "printf", "puts", "stdout", "stderr"}


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_the_header_is_valid_cpp(prefix):
    call("c++", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-xc++", prefix / "include/refold.h")


@pytest.mark.parametrize("finder", ["pkg-config", "cmake"])
def test_the_example_of_the_manual(prefix, library, examples, workspace, sample_models, finder):
    (workspace / "example.c").write_text(examples("docs/c-library.md", "c")[0])
    if finder == "pkg-config":
        call("sh", "-c", examples("docs/c-library.md", "sh")[0], PKG_CONFIG_PATH=str(library.parent / "pkgconfig"))
    else:
        (workspace / "CMakeLists.txt").write_text(examples("docs/c-library.md", "cmake")[0])
        call("cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}")
        call("cmake", "--build", ".")
    for source, result in sample_models:
        assert "Verification: verified" in call("./example", source, result, LD_LIBRARY_PATH=str(library.parent))


def test_completion_and_the_man_page(prefix):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _refold "$1" "${@: -1}" "${@: -2:1}"; '
        source = prefix / "share/bash-completion/completions/refold"
        return call("bash", "-c", script + 'echo "${COMPREPLY[@]}"', source, prefix / "bin/refold", *words).split()

    assert complete("r") == ["run", "rules"]
    assert complete("run", "--re") == ["--repeat"]
    assert complete("optimize", "--rules", "merge-views,fold-c") == ["merge-views,fold-constants"]
    assert complete("run", "mod") == []  # left to bash, which completes files
    page = (prefix / "share/man/man1/refold.1").read_text().replace("\\-", "-")
    assert all(word in page for word in complete("") + complete("optimize", "--") + complete("run", "--"))


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_debian_package(build, workspace, sample_models):
    call("cpack", "--config", build / "CPackConfig.cmake", "-B", workspace)
    package = next(workspace.glob("refold_*.deb"))
    assert "libjansson" in call("dpkg-deb", "--field", package, "Depends")
    call("dpkg-deb", "--extract", package, "root")
    for source, result in sample_models:
        assert "Verification: verified" in call("root/usr/bin/refold", "optimize", source, result)
