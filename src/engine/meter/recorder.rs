//! A loop's side of a [`Distribution`]: the same buckets, in a sixth of the memory.
//!
//! With `-r` on a big box there are tens of thousands of them: 128 loops of 200 commands would
//! take 2.7 GB as HdrHistograms. Here counts have 16 bits, and only common spans have a place ready.

use std::collections::BTreeMap;

use crate::record::{Distribution, Moments, Resolution};
use crate::time::Nanos;

/// Whatever takes longer comes seldom enough to be kept in a map.
const COMMON_MAX: Nanos = Nanos::secs(4);

#[derive(Debug)]
pub struct Recorder {
    moments: Moments,
    /// Each doubling of the value has 2 to this power buckets.
    bits: u32,
    counts: Box<[u16]>,
    /// What overflowed from `counts`, which is once in 65,536 values at most, or lies beyond it.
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

    /// The memory that its buckets take.
    pub fn bytes(resolution: Resolution) -> usize {
        (bucket_of(COMMON_MAX.0, bits(resolution)) + 1) * size_of::<u16>()
    }

    /// Of all the spans. It saturates after five centuries.
    pub fn sum(&self) -> Nanos {
        Nanos(self.moments.sum.try_into().unwrap_or(u64::MAX))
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
        let Some(kept) = self.counts.get_mut(bucket) else {
            let longest = bucket_of(Distribution::TRACKED_MAX.0, self.bits);
            return self.carry(bucket.min(longest), count);
        };
        let sum = u64::from(*kept) + count;
        *kept = sum as u16;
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
        let bucket = |value| bucket_of(value, self.bits).min(self.counts.len() - 1);
        bounds.map_or(0..0, |(min, max)| bucket(min)..bucket(max) + 1)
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
