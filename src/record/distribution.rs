//! Distributions of time spans.

use std::borrow::Cow;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flate2::read::ZlibDecoder;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::time::Nanos;

/// The exact count, sum and extremes of some values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moments {
    pub count: u64,
    pub sum: u128,
    pub sum_squares: u128,
    min: u64,
    max: u64,
}

impl Default for Moments {
    fn default() -> Self {
        Self { count: 0, sum: 0, sum_squares: 0, min: u64::MAX, max: 0 }
    }
}

impl Moments {
    #[inline]
    pub fn record(&mut self, value: u64) {
        self.record_many(value, 1);
    }

    /// `count` is not 0.
    #[inline]
    pub fn record_many(&mut self, value: u64, count: u64) {
        let sum = u128::from(value) * u128::from(count);
        self.count += count;
        self.sum += sum;
        let squares = match u64::try_from(sum) {
            // One multiplication, which cannot overflow.
            Ok(sum) => u128::from(sum) * u128::from(value),
            Err(_) => sum.saturating_mul(value.into()),
        };
        self.sum_squares = self.sum_squares.saturating_add(squares);
        if !(self.min..=self.max).contains(&value) {
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        add_fields!(self, other, [count, sum, sum_squares]);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    pub fn min(&self) -> Option<u64> {
        (self.count > 0).then_some(self.min)
    }

    pub fn max(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max)
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum as f64 / self.count as f64)
    }

    /// The population form, as in pgbench.
    pub fn stddev(&self) -> Option<f64> {
        let mean = self.mean()?;
        Some((self.sum_squares as f64 / self.count as f64 - mean * mean).max(0.0).sqrt())
    }
}

/// Spans in nanoseconds: exact moments, and a histogram for the percentiles.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Distribution {
    moments: Moments,
    histogram: Histogram<u64>,
}

impl Default for Distribution {
    fn default() -> Self {
        Self::new(Resolution::Fine)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resolution {
    /// Percentiles within 0.1%, in 300 kB.
    Fine,
    /// Percentiles within 1%, in 40 kB: for where there are many distributions.
    Coarse,
}

impl Distribution {
    /// About 19 hours. A longer span counts as this long in the percentiles only.
    pub const TRACKED_MAX: Nanos = Nanos((1 << 46) - 1);

    pub fn new(resolution: Resolution) -> Self {
        let digits = if resolution == Resolution::Fine { 3 } else { 2 };
        let histogram = Histogram::new_with_max(Self::TRACKED_MAX.0, digits).expect("valid bounds");
        Self { moments: Moments::default(), histogram }
    }

    /// Adds values that were counted elsewhere: their moments, and how many lie at each span.
    pub fn add(&mut self, moments: &Moments, buckets: impl Iterator<Item = (Nanos, u64)>) {
        self.moments.merge(moments);
        for (span, count) in buckets {
            self.histogram.saturating_record_n(span.0, count);
        }
    }

    #[inline]
    pub fn record(&mut self, span: Nanos) {
        self.record_many(span, 1);
    }

    #[inline]
    pub fn record_many(&mut self, span: Nanos, count: u64) {
        if count > 0 {
            self.moments.record_many(span.0, count);
            self.histogram.saturating_record_n(span.0, count);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.moments.merge(&other.moments);
        self.histogram.add(&other.histogram).expect("every histogram tracks the same range");
    }

    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    pub fn histogram(&self) -> &Histogram<u64> {
        &self.histogram
    }

    /// HdrHistogram's compressed V2 encoding, in base64.
    pub fn encode_histogram(&self) -> String {
        let mut encoded = Vec::new();
        V2DeflateSerializer::new()
            .serialize(&self.histogram, &mut encoded)
            .expect("writing to memory succeeds, and no count reaches 2^63");
        BASE64.encode(encoded)
    }

    /// The span that this fraction of the values did not exceed.
    pub fn quantile(&self, fraction: f64) -> Option<Nanos> {
        let (min, max) = (self.moments.min()?, self.moments.max()?);
        Some(Nanos(self.histogram.value_at_quantile(fraction).min(max).max(min)))
    }

    pub fn summary(&self) -> Summary {
        Summary {
            count: self.moments.count,
            min: self.moments.min().map(Nanos),
            mean: self.moments.mean(),
            stddev: self.moments.stddev(),
            p50: self.quantile(0.5),
            p90: self.quantile(0.9),
            p99: self.quantile(0.99),
            p999: self.quantile(0.999),
            p9999: self.quantile(0.9999),
            max: self.moments.max().map(Nanos),
        }
    }
}

/// The usual figures of a distribution, in nanoseconds. They are null when `count` is 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub count: u64,
    pub min: Option<Nanos>,
    pub mean: Option<f64>,
    pub stddev: Option<f64>,
    pub p50: Option<Nanos>,
    pub p90: Option<Nanos>,
    pub p99: Option<Nanos>,
    pub p999: Option<Nanos>,
    pub p9999: Option<Nanos>,
    pub max: Option<Nanos>,
}

/// A distribution in nanoseconds: its figures, and what is needed to merge it exactly.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Stored {
    #[serde(flatten)]
    summary: Summary,
    /// A decimal integer, as text because it may exceed 64 bits.
    sum: String,
    /// A decimal integer, as text because it may exceed 64 bits.
    sum_squares: String,
    /// HdrHistogram's compressed V2 encoding, in base64.
    histogram: String,
}

impl From<Distribution> for Stored {
    fn from(distribution: Distribution) -> Self {
        Self {
            summary: distribution.summary(),
            sum: distribution.moments.sum.to_string(),
            sum_squares: distribution.moments.sum_squares.to_string(),
            histogram: distribution.encode_histogram(),
        }
    }
}

impl TryFrom<Stored> for Distribution {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        const DAMAGED: &str = "a histogram is damaged";
        let histogram = decode_histogram(&stored.histogram).ok_or(DAMAGED)?;
        let Summary { count, min, max, .. } = stored.summary;
        let bounds = (histogram.low(), histogram.high());
        if histogram.len() != count || count > i64::MAX as u64 || bounds != (1, Self::TRACKED_MAX.0)
        {
            return Err(DAMAGED);
        }
        let moments = Moments {
            count,
            sum: stored.sum.parse().map_err(|_| DAMAGED)?,
            sum_squares: stored.sum_squares.parse().map_err(|_| DAMAGED)?,
            min: min.unwrap_or(Nanos::NEVER).0,
            max: max.unwrap_or_default().0,
        };
        Ok(Self { moments, histogram })
    }
}

/// The library would skip the checksum, and allocate whatever length the header claims.
fn decode_histogram(text: &str) -> Option<Histogram<u64>> {
    const OUTER_HEADER_LEN: usize = 8;
    const HEADER_LEN: usize = 40;
    const PLAIN_LEN_MAX: u64 = 1 << 20;
    let compressed = BASE64.decode(text).ok()?;
    let mut plain = Vec::new();
    let inflater = ZlibDecoder::new(compressed.get(OUTER_HEADER_LEN..)?);
    inflater.take(PLAIN_LEN_MAX).read_to_end(&mut plain).ok()?;
    let payload_len = u32::from_be_bytes(*plain.get(4..)?.first_chunk()?) as usize;
    if plain.len().checked_sub(HEADER_LEN)? != payload_len {
        return None;
    }
    Deserializer::new().deserialize(&mut &plain[..]).ok()
}

impl JsonSchema for Distribution {
    fn schema_name() -> Cow<'static, str> {
        "Distribution".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Stored::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>) -> Distribution {
        let mut distribution = Distribution::default();
        values.into_iter().for_each(|value| distribution.record(Nanos(value)));
        distribution
    }

    #[test]
    fn figures_are_exact_or_within_a_thousandth() {
        let summary = of((1..=1000).map(|n| n * 1_001)).summary();
        assert_eq!((summary.min, summary.max), (Some(Nanos(1_001)), Some(Nanos(1_001_000))));
        assert_eq!(summary.mean, Some(500.5 * 1_001.0));
        let p99 = summary.p99.unwrap().0;
        assert!((990_990..991_981).contains(&p99), "{p99}");
        assert_eq!(summary.p9999, summary.max);
        assert_eq!(of([2, 4, 4, 4, 5, 5, 7, 9]).summary().stddev, Some(2.0));
    }

    #[test]
    fn merging_parts_equals_recording_the_whole() {
        let mut rng = fastrand::Rng::with_seed(1);
        let values: Vec<u64> = (0..1000).map(|_| rng.u64(..) >> rng.u32(10..64)).collect();
        let mut merged = of(values[..300].to_vec());
        merged.merge(&of(values[300..].to_vec()));
        assert_eq!(merged, of(values));
    }

    #[test]
    fn json_keeps_everything() {
        for distribution in [of([]), of([0, 7, 1 << 50])] {
            let json = serde_json::to_string(&distribution).unwrap();
            assert_eq!(serde_json::from_str::<Distribution>(&json).unwrap(), distribution);
        }
    }

    #[test]
    fn nothing_recorded_gives_no_figures() {
        assert_eq!(of([]).summary(), Summary::default());
    }
}
