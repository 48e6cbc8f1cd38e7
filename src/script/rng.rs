//! pgbench's random number generator, bit for bit, so that a seed draws the same values.

/// xoroshiro128** 1.0 (Blackman and Vigna). A copy is a snapshot that replays the same draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rng {
    state: [u64; 2],
}

impl Rng {
    pub fn seeded(mut seed: u64) -> Rng {
        Rng { state: [split_mix(&mut seed), split_mix(&mut seed)] }
    }

    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        let [low, high] = self.state;
        let mixed = low ^ high;
        self.state = [low.rotate_left(24) ^ mixed ^ (mixed << 16), mixed.rotate_left(37)];
        low.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// Uniform in `[0, 1)`, with 52 random bits.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.next_u64() >> 12) as f64 / (1u64 << 52) as f64
    }

    /// Uniform in `0..=max`. Nothing is drawn when there is only one choice.
    #[inline]
    pub fn up_to(&mut self, max: u64) -> u64 {
        if max == 0 {
            return 0;
        }
        loop {
            let candidate = self.next_u64() >> max.leading_zeros();
            if candidate <= max {
                return candidate;
            }
        }
    }
}

/// One step of SplitMix64.
fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let mut bits = *state;
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}
