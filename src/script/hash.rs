//! The functions that scatter integers: two hashes and a permutation.

use super::fault::{EvalError, Fault};
use super::rng::Rng;

/// MurmurHash64A of the value's eight little-endian bytes.
pub(super) fn murmur2(value: i64, seed: i64) -> i64 {
    const MULTIPLIER: u64 = 0xC6A4_A793_5BD1_E995;
    let fold = |bits: u64| bits ^ (bits >> 47);
    let block = fold((value as u64).wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
    let hash = (seed as u64 ^ MULTIPLIER.wrapping_mul(8) ^ block).wrapping_mul(MULTIPLIER);
    fold(fold(hash).wrapping_mul(MULTIPLIER)) as i64
}

/// 64-bit FNV-1a of the value's eight little-endian bytes.
pub(super) fn fnv1a(value: i64, seed: i64) -> i64 {
    fnv1a_of_bytes(&value.to_le_bytes(), seed as u64) as i64
}

#[inline]
pub fn fnv1a_of_bytes(bytes: &[u8], seed: u64) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    bytes.iter().fold(0xCBF2_9CE4_8422_2325 ^ seed, step)
}

/// Where pgbench's pseudorandom permutation of `0..size` sends `value`.
pub(super) fn permute(value: i64, size: i64, seed: i64) -> Result<i64, EvalError> {
    let size = match size {
        ..=0 => return Err(Fault::PermuteSize.into()),
        1 => return Ok(0),
        _ => size as u64,
    };
    let (last, bits) = (size - 1, size.ilog2());
    let mut rng = Rng::seeded(seed as u64);
    let mut value = value as u64 % size;
    for _ in 0..6 {
        value = scramble(value, bits, &mut rng);
        value = last - scramble(last - value, bits, &mut rng);
        value += rng.up_to(last);
        if value > last {
            value -= size;
        }
    }
    Ok(value as i64)
}

/// Permutes the values that fit in `bits` and leaves larger ones alone.
fn scramble(value: u64, bits: u32, rng: &mut Rng) -> u64 {
    let mask = (1 << bits) - 1;
    let (factor, flips) = (rng.next_u64() | 1, rng.next_u64());
    let mixed = (value.wrapping_mul(factor) ^ flips) & mask;
    if value <= mask { ((mixed << 1) & mask) | (mixed >> (bits - 1)) } else { value }
}
