from tests.ui.conftest import dashboard

__all__ = ["dashboard"]
