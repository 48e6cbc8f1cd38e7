//! How far the loading of a table has come: pgbench's lines, or a bar.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::InitPlan;
use crate::caller::{Caller, Event, TableWork};

const ROWS_PER_LINE: u64 = 100_000;
const QUIET_PERIOD: Duration = Duration::from_secs(5);
/// With `-q` pgbench reports only at multiples of this, so small tables end without a line.
const QUIET_ROWS: u64 = 100;
const BAR_PERIOD: Duration = Duration::from_millis(100);
/// Keeps the line within 80 columns.
const BAR_WIDTH: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ProgressStyle {
    Lines,
    Quiet,
    LinesOrBar,
}

/// Shared by the connections that load one table.
#[derive(Debug)]
pub struct LoadProgress {
    table: &'static str,
    total: u64,
    style: ProgressStyle,
    caller: Caller,
    started: Instant,
    state: Mutex<RowsDone>,
}

#[derive(Debug, Default)]
struct RowsDone {
    done: u64,
    /// Since the start.
    last_shown: Duration,
}

impl LoadProgress {
    pub fn start(table: &'static str, total: u64, plan: &InitPlan, caller: &Caller) -> Self {
        let style = match plan.quiet {
            true => ProgressStyle::Quiet,
            false if plan.compat => ProgressStyle::Lines,
            false => ProgressStyle::LinesOrBar,
        };
        let (caller, started) = (caller.clone(), Instant::now());
        Self { table, total, style, caller, started, state: Mutex::default() }
    }

    /// Counts `rows` more, at most [`ROWS_PER_LINE`].
    pub fn advance(&self, rows: u64) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.done += rows;
        let (done, elapsed) = (state.done, self.started.elapsed());
        let waited = elapsed.saturating_sub(state.last_shown);
        let is_complete = done == self.total && done.is_multiple_of(QUIET_ROWS);
        let has_bar = self.style == ProgressStyle::LinesOrBar;
        let emit = |work| self.caller.emit(Event::TableWork(work));
        if self.style != ProgressStyle::Quiet && done % ROWS_PER_LINE < rows {
            emit(TableWork::Rows {
                line: self.line(done - done % ROWS_PER_LINE, elapsed),
                has_bar,
            });
        }
        let work = match self.style {
            ProgressStyle::Quiet if is_complete || waited >= QUIET_PERIOD => {
                TableWork::Rows { line: self.line(done, elapsed), has_bar }
            }
            ProgressStyle::LinesOrBar if waited >= BAR_PERIOD => {
                TableWork::Bar(self.bar(done, elapsed))
            }
            _ => return,
        };
        state.last_shown = elapsed;
        emit(work);
    }

    fn line(&self, done: u64, elapsed: Duration) -> String {
        let Self { table, total, .. } = self;
        format!(
            "{done} of {total} tuples ({}%) of {table} done (elapsed {:.2} s, remaining {:.2} s)",
            done * 100 / total,
            elapsed.as_secs_f64(),
            self.remaining_s(done, elapsed)
        )
    }

    fn bar(&self, done: u64, elapsed: Duration) -> String {
        let filled = "#".repeat((done * BAR_WIDTH as u64 / self.total) as usize);
        format!(
            "{} [{filled:-<BAR_WIDTH$}] {:3}%  {:.0}k rows/s  {:.0} s left",
            self.table,
            done * 100 / self.total,
            done as f64 / elapsed.as_secs_f64() / 1e3,
            self.remaining_s(done, elapsed)
        )
    }

    fn remaining_s(&self, done: u64, elapsed: Duration) -> f64 {
        elapsed.as_secs_f64() * (self.total - done) as f64 / done as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_shows_share_rate_and_time_left() {
        let progress = LoadProgress::start("t", 4_000_000, &InitPlan::new(40), &Caller::default());
        let bar = progress.bar(1_000_000, Duration::from_secs(2));
        assert_eq!(bar, "t [######------------------]  25%  500k rows/s  6 s left");
    }
}
