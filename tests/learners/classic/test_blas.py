from threadpoolctl import threadpool_info, threadpool_limits

from lm3l._numerics.threads import one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_limit_lasts_until_the_last_of_overlapping_fits_ends():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        during = blas_threads()
        second.__exit__(None, None, None)
        assert (before, during) == ({2}, {1})
        assert blas_threads() == before
