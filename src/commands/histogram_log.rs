//! `--histogram-log`: each interval's latency histogram, in HdrHistogram's log format.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::engine::Watcher;
use crate::record::{Distribution, Interval, Phase};
use crate::time::Nanos;

#[derive(Debug, thiserror::Error)]
#[error("could not write the histogram log \"{}\": {cause}", .path.display())]
pub struct HistogramLogError {
    path: PathBuf,
    cause: io::Error,
}

/// Values are nanoseconds, and each line's maximum is in milliseconds, as HdrHistogram's tools
/// expect by default. The warm-up is left out, since not all of those tools heed a tag.
#[derive(Debug)]
pub struct HistogramLog {
    path: PathBuf,
    /// The first error ends the writing.
    file: io::Result<File>,
}

impl HistogramLog {
    pub fn create(path: &Path) -> Result<Self, HistogramLogError> {
        let file =
            File::create(path).map_err(|cause| HistogramLogError { path: path.into(), cause })?;
        Ok(Self { path: path.into(), file: Ok(file) })
    }

    pub fn finish(self) -> Result<(), HistogramLogError> {
        self.file.map(drop).map_err(|cause| HistogramLogError { path: self.path, cause })
    }

    fn write(&mut self, lines: &str) {
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(lines.as_bytes())
        {
            self.file = Err(error);
        }
    }
}

impl Watcher for HistogramLog {
    fn on_phase(&mut self, phase: Phase, since_epoch: Nanos) {
        if phase == Phase::Warmup {
            let start = since_epoch.as_secs_f64();
            self.write(&format!(
                "#[Histogram log format version 1.3]\n\
                 #[StartTime: {start:.3} (seconds since epoch)]\n\
                 #[BaseTime: {start:.3} (seconds since epoch)]\n\
                 \"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\"\n"
            ));
        }
    }

    fn on_interval(&mut self, interval: &mut Interval, latency: &Distribution) {
        if interval.phase == Phase::Warmup {
            return;
        }
        let (start, length) = (interval.start_ns.as_secs_f64(), interval.length_ns.as_secs_f64());
        let max = interval.latency_ns.max.unwrap_or_default().as_millis_f64();
        self.write(&format!("{start:.3},{length:.3},{max:.3},{}\n", latency.encode_histogram()));
    }
}
