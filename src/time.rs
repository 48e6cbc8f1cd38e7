//! Time as a plain count of nanoseconds, which the hot path subtracts and records directly.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};
use std::time::{Duration, Instant, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A span of nanoseconds, or a moment as the span since a clock began. Arithmetic saturates.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Nanos(pub u64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    /// A moment that never comes.
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn micros(micros: u64) -> Self {
        Self(micros.saturating_mul(1_000))
    }

    pub const fn millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1_000_000))
    }

    pub const fn secs(secs: u64) -> Self {
        Self(secs.saturating_mul(1_000_000_000))
    }

    /// Negative and NaN give zero.
    pub fn from_secs_f64(secs: f64) -> Self {
        Self((secs * 1e9).round() as u64)
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub fn as_millis_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub const fn as_micros(self) -> u64 {
        self.0 / 1_000
    }

    /// Adds the span between two readings of one clock. That cannot overflow, so the hot path is
    /// spared the checks.
    #[inline]
    pub fn add_span(&mut self, from: Self, to: Self) {
        self.0 += to.0 - from.0;
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor) as u64)
    }

    /// This span as a fraction of `whole`, or zero if that is empty.
    pub fn share_of(self, whole: Self) -> f64 {
        if whole == Self::ZERO { 0.0 } else { self.0 as f64 / whole.0 as f64 }
    }
}

impl Add for Nanos {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Nanos {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(spans: I) -> Self {
        spans.fold(Self::ZERO, Add::add)
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self::secs(duration.as_secs()) + Self(duration.subsec_nanos().into())
    }
}

impl From<Nanos> for Duration {
    fn from(nanos: Nanos) -> Self {
        Self::from_nanos(nanos.0)
    }
}

/// The system's clock, which may step.
pub fn since_epoch() -> Nanos {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into()
}

/// Such as `2026-03-01T11:00:00Z`, to the second.
pub fn date(since_epoch: Nanos) -> String {
    // No count of nanoseconds in 64 bits is beyond jiff's years.
    format!("{:.0}", jiff::Timestamp::from_nanosecond(since_epoch.0.into()).unwrap_or_default())
}

/// A monotonic clock. Its copies agree, so threads can exchange moments.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    began: Instant,
    #[cfg(target_os = "linux")]
    began_monotonic: u64,
    began_since_epoch: Nanos,
}

impl Clock {
    pub fn start() -> Self {
        let began_since_epoch = since_epoch();
        Self {
            // Read first, so that a deadline converted to an `Instant` is never early.
            #[cfg(target_os = "linux")]
            began_monotonic: monotonic_ns(),
            began: Instant::now(),
            began_since_epoch,
        }
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        #[cfg(target_os = "linux")]
        return Nanos(monotonic_ns() - self.began_monotonic);
        #[cfg(not(target_os = "linux"))]
        return self.began.elapsed().into();
    }

    /// `None` for [`Nanos::NEVER`].
    pub fn instant(&self, moment: Nanos) -> Option<Instant> {
        (moment != Nanos::NEVER).then(|| self.began.checked_add(moment.into())).flatten()
    }

    pub fn moment(&self, instant: Instant) -> Nanos {
        instant.saturating_duration_since(self.began).into()
    }

    /// The moment as time since the Unix epoch, unaffected by later steps of the system's clock.
    pub fn since_epoch(&self, moment: Nanos) -> Nanos {
        self.began_since_epoch + moment
    }
}

/// The clock behind `Instant`, without the 70 instructions that its checked arithmetic takes.
#[cfg(target_os = "linux")]
#[inline]
fn monotonic_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
