//! A loop's side of a [`Distribution`]: the same buckets, in a quarter of the memory.
//!
//! With `-r` on a big box there are tens of thousands of them: 128 loops of 200 commands would
//! take 2.7 GB as HdrHistograms. Here counts have 16 bits, and only the range in use is ever touched.

use std::collections::BTreeMap;

use crate::record::{Distribution, Moments, Resolution};
use crate::time::Nanos;

#[derive(Debug)]
pub struct Recorder {
    moments: Moments,
    /// Each doubling of the value has 2 to this power buckets.
    bits: u32,
    counts: Box<[u16]>,
    /// What overflowed from `counts`, so this changes once in 65,536 values at most.
    carried: BTreeMap<usize, u64>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new(Resolution::Fine)
    }
}

impl Recorder {
    pub fn new(resolution: Resolution) -> Self {
        let counts = vec![0; Self::bytes(resolution) / size_of::<u16>()].into();
        Self {
            moments: Moments::default(),
            bits: bits(resolution),
            counts,
            carried: BTreeMap::new(),
        }
    }

    /// The most memory that its buckets can take.
    pub fn bytes(resolution: Resolution) -> usize {
        (bucket_of(u64::MAX, bits(resolution)) + 1) * size_of::<u16>()
    }

    pub fn longest(&self) -> Nanos {
        Nanos(self.moments.max().unwrap_or(0))
    }

    #[inline]
    pub fn record(&mut self, span: Nanos) {
        self.record_many(span, 1);
    }

    /// `count` is not 0.
    #[inline]
    pub fn record_many(&mut self, span: Nanos, count: u64) {
        self.moments.record_many(span.0, count);
        let bucket = bucket_of(span.0, self.bits);
        let sum = u64::from(self.counts[bucket]) + count;
        self.counts[bucket] = sum as u16;
        if sum > u16::MAX.into() {
            self.carry(bucket, sum & !u64::from(u16::MAX));
        }
    }

    #[cold]
    fn carry(&mut self, bucket: usize, count: u64) {
        *self.carried.entry(bucket).or_default() += count;
    }

    /// `total` has the same resolution.
    pub fn add_to(&self, total: &mut Distribution) {
        let counts = self.in_use().map(|bucket| (bucket, self.counts[bucket].into()));
        let carried = self.carried.iter().map(|(&bucket, &count)| (bucket, count));
        let filled = counts.chain(carried).filter(|&(_, count)| count > 0);
        total.add(
            &self.moments,
            filled.map(|(bucket, count)| (lowest_in(bucket, self.bits), count)),
        );
    }

    pub fn clear(&mut self) {
        let in_use = self.in_use();
        self.counts[in_use].fill(0);
        self.carried.clear();
        self.moments = Moments::default();
    }

    fn in_use(&self) -> std::ops::Range<usize> {
        let bounds = self.moments.min().zip(self.moments.max());
        bounds.map_or(0..0, |(min, max)| bucket_of(min, self.bits)..bucket_of(max, self.bits) + 1)
    }
}

/// As HdrHistogram chooses for three and for two decimal digits.
fn bits(resolution: Resolution) -> u32 {
    match resolution {
        Resolution::Fine => 10,
        Resolution::Coarse => 7,
    }
}

#[inline]
fn bucket_of(value: u64, bits: u32) -> usize {
    let value = value.min(Distribution::TRACKED_MAX.0);
    let shift = (value | 1 << bits).ilog2() - bits;
    ((u64::from(shift) << bits) + (value >> shift)) as usize
}

fn lowest_in(bucket: usize, bits: u32) -> Nanos {
    let shift = (bucket >> bits).saturating_sub(1);
    Nanos(((bucket - (shift << bits)) as u64) << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_exactly_what_hdrhistogram_would_have_recorded() {
        let mut rng = fastrand::Rng::with_seed(1);
        for resolution in [Resolution::Fine, Resolution::Coarse] {
            let mut recorder = Recorder::new(resolution);
            for values in [5000, 1, 0, 300] {
                let [mut expected, mut actual] = [(); 2].map(|()| Distribution::new(resolution));
                for _ in 0..values {
                    let span = Nanos(rng.u64(..) >> rng.u32(14..64));
                    let count = [1, 40_000, 1 << 20][rng.usize(..3)];
                    recorder.record_many(span, count);
                    expected.record_many(span, count);
                }
                recorder.add_to(&mut actual);
                recorder.clear();
                assert_eq!(actual, expected);
            }
        }
    }
}
