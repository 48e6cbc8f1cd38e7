//! `sweep -R auto`: the highest rate that meets the conditions.
