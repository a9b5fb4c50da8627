"""The two things that need Streamlit's runtime rather than its public commands."""

from collections.abc import Callable
from functools import partial

from streamlit import runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile


def connection_check() -> Callable[[], bool]:
    """A test, for any thread, of whether the present visitor's browser is still connected."""
    context = get_script_run_ctx()
    if context is None or not runtime.exists():
        return lambda: True
    return partial(runtime.get_instance().is_active_session, context.session_id)


def release_upload(file: UploadedFile) -> None:
    """Streamlit would otherwise hold every upload until its visitor leaves."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)
