from collections import Counter
from importlib import import_module
from pkgutil import iter_modules

from app import wording


def test_no_two_subjects_use_one_code():
    modules = [import_module(f"app.wording.{each.name}") for each in iter_modules(wording.__path__)]
    codes = Counter(code for module in modules for code in getattr(module, "SENTENCES", ()))
    assert set(codes) <= set(wording.SENTENCES)
    assert [code for code, count in codes.items() if count > 1] == []
