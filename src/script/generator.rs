//! The functions that make random text.

use std::time::Duration;

use super::distribution::DrawRange;
use super::fault::{EvalError, Fault};
use super::limits::{MAX_DIMENSIONS, MAX_RANDOM_TEXT};
use super::rng::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generator {
    Text,
    Uuid,
    UuidV7,
    Vector,
}

impl Generator {
    /// The generator, and how many arguments it takes.
    pub fn find(name: &[u8]) -> Option<(Generator, usize)> {
        Some(match &name.to_ascii_lowercase()[..] {
            b"random_text" => (Generator::Text, 2),
            b"random_uuid" => (Generator::Uuid, 0),
            b"random_uuid_v7" => (Generator::UuidV7, 0),
            b"random_vector" => (Generator::Vector, 1),
            _ => return None,
        })
    }

    pub fn write(
        self,
        [a, b]: [i64; 2],
        since_epoch: Duration,
        rng: &mut Rng,
        out: &mut Vec<u8>,
    ) -> Result<(), EvalError> {
        match self {
            Generator::Text if a < 0 || b > MAX_RANDOM_TEXT => return Err(Fault::TextLength.into()),
            Generator::Text => text(DrawRange::new(a, b)?.uniform(rng) as usize, rng, out),
            Generator::Uuid => uuid(4, rng.next_u64(), rng, out),
            Generator::UuidV7 => {
                // The twelve bits after the version refine the millisecond (RFC 9562, 6.2).
                let fraction = u64::from(since_epoch.subsec_nanos() % 1_000_000) * 4096 / 1_000_000;
                uuid(7, (since_epoch.as_millis() as u64) << 16 | fraction, rng, out)
            }
            Generator::Vector if (1..=MAX_DIMENSIONS).contains(&a) => vector(a as usize, rng, out),
            Generator::Vector => return Err(Fault::Dimensions(a).into()),
        }
        Ok(())
    }
}

fn text(len: usize, rng: &mut Rng, out: &mut Vec<u8>) {
    const ALPHABET: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let start = out.len();
    out.resize(start + len, 0);
    // Each character is the next digit, in base 62, of a random fraction.
    for chunk in out[start..].chunks_mut(8) {
        let mut fraction = rng.next_u64();
        for byte in chunk {
            let scaled = u128::from(fraction) * ALPHABET.len() as u128;
            (*byte, fraction) = (ALPHABET[(scaled >> 64) as usize], scaled as u64);
        }
    }
}

fn uuid(version: u64, high: u64, rng: &mut Rng, out: &mut Vec<u8>) {
    const VARIANT: u64 = 0b10 << 62;
    let (high, low) = (high & !0xF000 | version << 12, rng.next_u64() >> 2 | VARIANT);
    let mut bits = u128::from(high) << 64 | u128::from(low);
    let mut text = *b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for digit in text.iter_mut().rev().filter(|byte| **byte == b'x') {
        *digit = b"0123456789abcdef"[bits as usize & 15];
        bits >>= 4;
    }
    out.extend_from_slice(&text);
}

/// pgvector's spelling, with four decimals and components between -1 and 1.
fn vector(dimensions: usize, rng: &mut Rng, out: &mut Vec<u8>) {
    out.push(b'[');
    for _ in 0..dimensions {
        let bits = rng.next_u64();
        let decimals = ((bits >> 32) * 10_000) >> 32;
        let [a, b, c, d] = [1000, 100, 10, 1].map(|unit| b'0' + (decimals / unit % 10) as u8);
        // Dropping the sign by a shift spares a branch that would be mispredicted half the time.
        let is_positive = bits & 1;
        let text = u64::from_le_bytes([b'-', b'0', b'.', a, b, c, d, b',']) >> (8 * is_positive);
        out.extend_from_slice(&text.to_le_bytes());
        out.truncate(out.len() - is_positive as usize);
    }
    out.pop();
    out.push(b']');
}
