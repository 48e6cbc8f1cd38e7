//! How many connections and buffers a cluster gets.

use std::fmt;

const MB: u64 = 1 << 20;

/// Heap and index.
const DATA_PER_SCALE_MB: u64 = 15;
/// The rest is room for updates.
const BUFFERS_PER_SCALE_MB: u64 = 18;
/// PostgreSQL's default, here for the catalogs and the history table.
const BASE_BUFFERS_MB: u64 = 128;
/// A backend's private memory and its slots in shared memory, roughly.
const BYTES_PER_CONNECTION: u64 = 2 * MB;
/// PostgreSQL's own limit is a little above this.
const CONNECTIONS_MAX: u32 = 260_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sizing {
    pub max_connections: u32,
    pub shared_buffers_bytes: u64,
}

impl Sizing {
    /// Buffers hold the tables, up to a quarter of the memory. Spare connections serve an
    /// observer, and new clients that arrive while the backends of old ones are exiting.
    pub fn choose(scale: u32, clients: u32, memory_bytes: Option<u64>) -> Self {
        let wanted_mb = BASE_BUFFERS_MB + u64::from(scale) * BUFFERS_PER_SCALE_MB;
        let spare = (clients / 4).max(20);
        Self {
            max_connections: clients.saturating_add(spare).clamp(100, CONNECTIONS_MAX),
            shared_buffers_bytes: buffers_bytes(wanted_mb, memory_bytes),
        }
    }

    /// Grows the buffers to hold this much data, with the same room for updates.
    pub fn make_room(&mut self, data_bytes: u64, memory_bytes: Option<u64>) {
        let wanted_mb =
            BASE_BUFFERS_MB + data_bytes / MB * BUFFERS_PER_SCALE_MB / DATA_PER_SCALE_MB;
        self.shared_buffers_bytes =
            self.shared_buffers_bytes.max(buffers_bytes(wanted_mb, memory_bytes));
    }

    /// An estimate of what the server takes with every connection in use.
    pub fn memory_bytes(&self) -> u64 {
        self.shared_buffers_bytes + u64::from(self.max_connections) * BYTES_PER_CONNECTION
    }

    pub(super) fn settings(&self) -> [(String, String); 2] {
        let buffers = match self.shared_buffers_bytes {
            bytes if bytes % MB == 0 => format!("{}MB", bytes / MB),
            bytes => format!("{}kB", bytes >> 10),
        };
        [
            ("max_connections".into(), self.max_connections.to_string()),
            ("shared_buffers".into(), buffers),
        ]
    }
}

fn buffers_bytes(wanted_mb: u64, memory_bytes: Option<u64>) -> u64 {
    wanted_mb.min(memory_bytes.map_or(BASE_BUFFERS_MB, |bytes| (bytes / 4 / MB).max(16))) * MB
}

impl fmt::Display for Sizing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.settings().map(|(name, value)| format!("{name}={value}")).join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_follow_the_scale_up_to_a_quarter_of_the_memory() {
        let sized = |scale, clients| Sizing::choose(scale, clients, Some(16 << 30)).to_string();
        assert_eq!(sized(1, 1), "max_connections=100 shared_buffers=146MB");
        assert_eq!(sized(100, 128), "max_connections=160 shared_buffers=1928MB");
        assert_eq!(sized(u32::MAX, u32::MAX), "max_connections=260000 shared_buffers=4096MB");
    }

    #[test]
    fn buffers_grow_with_the_data_and_never_shrink() {
        let mut sizing = Sizing::choose(1, 1, Some(16 << 30));
        let sizes = [0, 1500 * MB, 1 << 40].map(|data_bytes| {
            sizing.make_room(data_bytes, Some(16 << 30));
            sizing.shared_buffers_bytes / MB
        });
        assert_eq!(sizes, [146, 1928, 4096]);
    }

    #[test]
    fn unknown_memory_keeps_the_default_buffers() {
        assert_eq!(Sizing::choose(100, 1, None).shared_buffers_bytes, 128 * MB);
    }
}
