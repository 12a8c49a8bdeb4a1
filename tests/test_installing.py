"""What an installation holds, and what it costs other programs."""

import shutil
import sys
import zipfile

from helpers import ROOT, attempt, run


def test_a_wheel_holds_the_start_up_files_and_the_templates(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "work", "wheels", "tests", "build", "*.egg-info")
    )
    run(sys.executable, "-m pip wheel --quiet --no-deps --no-build-isolation --no-index", source, "-w", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    names = set(zipfile.ZipFile(wheel).namelist())
    modules = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("sltunet_fairseq/**/*.py")}
    templates = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("sltunet_fairseq/*/templates/*")}
    assert {
        "sltunet_fairseq.pth",
        "sltunet_fairseq_startup.py",
        *templates,
        *modules,
    } <= names


def test_other_programs_import_nothing_for_it(tmp_path):
    (tmp_path / "alone.py").write_text(
        f"import os, sys; before = set(sys.modules); sys.path.append({str(ROOT)!r})\n"
        f"exec(open({str(ROOT / 'sltunet_fairseq.pth')!r}).read()); print(*set(sys.modules) - before)"
    )
    assert run(sys.executable, "-S", tmp_path / "alone.py").split() == ["sltunet_fairseq_startup"]


def test_the_gpu_check_is_rehearsed_and_goes_on_after_a_failure():
    output = run(sys.executable, ROOT / "scripts/gpu_check.py", "--rehearse")
    passed = [line.split()[1] for line in output.splitlines() if line.startswith("ok ")]
    assert sorted(passed) == [
        "benchmark",
        "compiled",
        "gradients",
        "learning",
        "resume",
        "search",
        "smkd",
        "vl-transfer",
    ]
    assert "ms per update" in output
    failed = attempt(
        sys.executable,
        ROOT / "scripts/gpu_check.py",
        "--rehearse compiled smkd",
        env={"CXX": "/no/compiler", "TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1"},
    )
    assert failed.returncode == 1
    assert sorted(line.split()[0] for line in failed.stdout.splitlines()[1:] if not line.startswith(" ")) == [
        "FAILED",
        "ok",
    ]
