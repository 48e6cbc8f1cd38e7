//! Showing how far an experiment has come.

use std::fmt::Display;
use std::time::Instant;

use crate::caller::{Caller, Event};
use crate::record::Point;
use crate::time::Nanos;

#[derive(Debug, Default)]
pub struct ExperimentProgress {
    caller: Caller,
    /// `None` while a search decides.
    points: Option<usize>,
    finished: usize,
    /// When the first point's second round began. The first also sets the servers up.
    paced_from: Option<(Instant, f64)>,
}

impl ExperimentProgress {
    /// `expected` is for all the points, or for one if their number is unknown.
    pub fn announce(
        points: Option<usize>,
        measured: Nanos,
        expected: Nanos,
        caller: &Caller,
    ) -> Self {
        let (measured, expected) = (length(measured.as_secs_f64()), length(expected.as_secs_f64()));
        caller.note(match points {
            Some(1) => format!("measuring for {measured}; expect about {expected} in all"),
            Some(points) => {
                format!(
                    "measuring {points} points for {measured} each; expect about {expected} in all"
                )
            }
            None => {
                format!("searching, {measured} a point; expect about {expected} for ten points")
            }
        });
        Self { caller: caller.clone(), points, ..Self::default() }
    }

    /// Before each round, counted from 0.
    pub fn round(&mut self, point: Point, round: u32, rounds: u32) {
        let mut text = self.place(point);
        if rounds > 1 {
            text += &format!(", round {} of {rounds}", round + 1);
        }
        let done = self.finished as f64 + f64::from(round) / f64::from(rounds);
        match (self.paced_from, self.points) {
            (Some((since, done_then)), Some(points)) => {
                let pace = since.elapsed().as_secs_f64() / (done - done_then);
                text += &format!(", about {} left", length(pace * (points as f64 - done)));
            }
            _ if done > 0.0 => self.paced_from = Some((Instant::now(), done)),
            _ => {}
        }
        self.caller.emit(Event::Status(text));
    }

    pub fn finish_point(&mut self, point: Point, result: impl Display) {
        self.line(format_args!("{}: {result}", self.place(point)));
        self.finished += 1;
    }

    pub fn line(&mut self, text: impl Display) {
        self.caller.note(text.to_string());
    }

    fn place(&self, point: Point) -> String {
        let of = self.points.map(|points| format!(" of {points}")).unwrap_or_default();
        format!("point {}{of} ({point})", self.finished + 1)
    }
}

fn length(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
