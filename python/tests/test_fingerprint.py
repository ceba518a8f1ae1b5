import importlib

from yardstick.fingerprint import fingerprint


def test_any_edit_to_the_package_or_its_local_helpers_shows(tmp_path, monkeypatch):
    files = {
        "my_optim/__init__.py": "raise SystemExit('never run')\nimport json, my_helper\n",
        "my_optim/deep/rule.py": "",
        "my_helper.py": "",
    }
    (tmp_path / "my_optim" / "deep").mkdir(parents=True)
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    seen = [fingerprint("my_optim.Fast")]
    (tmp_path / "unrelated.py").write_text("")
    importlib.invalidate_caches()
    assert fingerprint("my_optim.Fast") == seen[0]
    for name, code in files.items():
        (tmp_path / name).write_text(code + "# edited\n")
        seen.append(fingerprint("my_optim.Fast"))
    assert len(set(seen)) == 4
    assert fingerprint("not_installed.Fast") is None
