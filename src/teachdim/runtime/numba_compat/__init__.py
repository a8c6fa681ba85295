"""Every use of Numba's private interfaces: shorter compiler pipelines, and the hooks of the kernel cache.

They only save time. Numba's stock pipeline takes over if this package fails to import, or if a trial
compilation with its pipelines fails.
"""
