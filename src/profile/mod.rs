//! Sampling the local backends with perf.
