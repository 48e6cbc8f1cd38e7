//! Integers as text, on the path of every request.

/// The digits of a positive integer that has eight at most, padded, and their number.
///
/// They are worked out in one register and stored at once. With the `itoa` crate and a copy,
/// writing a key took about 110 instructions in callgrind; this takes about 35.
#[inline(always)]
pub(super) fn short_digits(int: i64) -> Option<([u8; 8], usize)> {
    let Ok(small @ 1..100_000_000) = u64::try_from(int) else { return None };
    // Split into two lanes of four digits, then four of two, then eight of one. The multipliers
    // divide each lane by 100 and by 10, and the first digit ends in the lowest byte.
    let fours = (small / 10_000) | ((small % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | ((twos - 10 * tens) << 8);

    let leading_zeros = digits.trailing_zeros() / 8;
    let text = (digits | u64::from_le_bytes([b'0'; 8])) >> (8 * leading_zeros);
    Some((text.to_le_bytes(), 8 - leading_zeros as usize))
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..50_000).map(|_| rng.i64(..) >> rng.u32(..64));
        let round = (0..19).flat_map(|power| [10_i64.pow(power) - 1, 10_i64.pow(power)]);
        let every_lane = (0..10_000).map(|four| four * 10_001);
        for int in random.chain(round).chain(every_lane) {
            let digits = super::short_digits(int).map(|(digits, len)| digits[..len].to_vec());
            let expected = (1..100_000_000).contains(&int).then(|| int.to_string().into_bytes());
            assert_eq!(digits, expected);
        }
    }
}
