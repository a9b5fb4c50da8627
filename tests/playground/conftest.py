from tests.app.conftest import dashboard, patient_pages

__all__ = ["dashboard", "patient_pages"]
