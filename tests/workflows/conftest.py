import pytest

from ships_cli.report import style


@pytest.fixture(autouse=True)
def coarse_pictures(monkeypatch):
    monkeypatch.setattr(style, "DPI", 40)
