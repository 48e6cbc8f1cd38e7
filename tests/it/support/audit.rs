//! The checks that every result file must pass, whatever happened in the run.

use rawbench::record::{Counts, Phase, Run};

use super::Output;

impl Output {
    /// The run in the result file, which must be valid and account for every transaction begun.
    #[track_caller]
    pub fn audited(&self) -> Run {
        let json = self.json();
        assert!(json["format"] == 1 && json["kind"] == "run", "{self}");
        let run: Run = serde_json::from_value(json).expect("a valid result file");
        for counts in [run.warmup, run.transactions] {
            let Counts { begun, succeeded, failed, skipped, unanswered, .. } = counts;
            assert_eq!(begun, succeeded + failed + skipped + unanswered, "{counts:?}\n{self}");
        }
        let after_warmup = run.series.iter().filter(|step| step.phase != Phase::Warmup);
        let in_series: u64 = after_warmup.map(|step| step.transactions.ended()).sum();
        assert_eq!(in_series, run.transactions.begun, "the series adds up\n{self}");
        let timed = run.latency_ns.moments().count;
        assert_eq!(timed, run.transactions.succeeded, "only successes have a latency\n{self}");
        run
    }
}
